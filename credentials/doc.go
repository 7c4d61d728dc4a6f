// Package credentials supplies ACL tokens and mutual TLS from files that are
// renewed while the program runs.
//
// The nomad and consul packages take a [TokenSource] and a [TLS] in their
// Config. For the client and server packages, [TLS.Client] and [TLS.Server]
// give the function that their Config.TLS takes.
//
// Files may be UTF-8 or UTF-16, with any line ending and with or without a
// byte order mark. No error quotes their contents.
package credentials
