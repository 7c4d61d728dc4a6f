package rpc

// Logger takes a message and alternating keys and values. A *slog.Logger and an
// hclog.Logger both fit as they are.
type Logger interface {
	Debug(msg string, args ...any)
	Info(msg string, args ...any)
	Warn(msg string, args ...any)
	Error(msg string, args ...any)
}
