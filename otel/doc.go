// Package otel gives Punctual's clients and servers OpenTelemetry spans and metrics.
// It is a module of its own, so that only its users depend on OpenTelemetry.
//
//	cfg.Hooks = otel.Hooks(cfg.Hooks) // a client.Config or an httpapi.Config
//
// [Interceptor] continues a trace in a handler of package server, and [ObserveWatch]
// reports the age of a shared watch.
//
// Nothing that it records comes from a request's body, a reply or an error's text,
// since those can hold keys and tokens.
//
// The manual is docs/otel.md in the repository.
package otel
