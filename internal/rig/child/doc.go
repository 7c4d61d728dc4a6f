// Package child runs processes that can be killed and frozen, and that never
// outlive their parent, however it ends.
//
// On Linux the kernel sees to that. On other Unix systems a small shell process
// watches over each child. Elsewhere only a child that exits by itself when its
// input closes can be started, and none can be frozen.
package child
