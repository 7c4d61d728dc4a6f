// Package watch has what consumers do with a watch. It works with the watches of packages nomad
// and consul, and with any other that is built on [client.Watch].
//
//   - [Share] runs one watch for any number of consumers, and keeps its latest state.
//   - [Each] keeps one watch for each key of another.
//   - [Changes] turns states into added, changed and removed items.
//   - [Any] waits for a change in any of several shared watches.
//   - [Quiet] makes one update of a burst.
//   - [ReadyHandler] answers a readiness check from the age of shared watches.
package watch
