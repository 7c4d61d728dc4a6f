// Package httpapi keeps the deadlines of long polls to Nomad's and Consul's HTTP APIs. It is an
// [http.RoundTripper] that goes beneath their official Go clients, or any other:
//
//	t, err := httpapi.New(httpapi.Config{Servers: []string{"http://10.0.0.1:4646", "http://10.0.0.2:4646"}})
//	...
//	defer t.Close()
//	cfg.HttpClient = t.Client()
//
// A GET with an index is a poll: each retry asks only for the wait that remains, and it returns a
// server's answer at its deadline. Other GETs and HEADs are reads. Anything else is a write, which is
// retried only if it certainly was not applied; [rpc.OutcomeOf] works on its error. A table of both
// products' paths has the exceptions, such as a PUT that only reads, or a GET that never blocks.
//
// The manual is docs/http.md in the repository. Comments here cite the rules of docs/contract.md by number.
package httpapi
