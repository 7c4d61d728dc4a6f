// Package proxy serves Nomad's or Consul's HTTP API through package httpapi. It is the
// "punctual proxy" command, whose manual is docs/proxy.md.
package proxy
