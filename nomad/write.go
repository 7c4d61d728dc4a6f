package nomad

// WriteReply is the result of a write that has nothing else to say.
type WriteReply struct {
	Index uint64 // reads from this index on show the write
}
