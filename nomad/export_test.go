package nomad

// Unmark makes a job from the HTTP API's JSON comparable with one that was read.
func Unmark(j *Job) { j.unmark() }
