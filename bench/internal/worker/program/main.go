// Program is a worker and nothing else, so that it can be built with an earlier release of Punctual.
package main

import "github.com/punctual/punctual/bench/internal/worker"

func main() { worker.Main() }
