// Bench measures Punctual beside the client that it replaces, grpc-go, net/http
// and raw TCP, and prints a Markdown table. It needs a Unix system.
//
//	go run -C bench .
//
// docs/performance.md has the method and the other modes; -h lists the flags.
package main
