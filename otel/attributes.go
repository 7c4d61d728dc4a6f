package otel

import (
	"net"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
)

// The attributes for which OpenTelemetry has no convention.
const (
	attemptKey  = attribute.Key("punctual.attempt")
	attemptsKey = attribute.Key("punctual.attempts")
	blockingKey = attribute.Key("punctual.blocking")
	lateKey     = attribute.Key("punctual.late")
	reasonKey   = attribute.Key("punctual.reason")
	waitKey     = attribute.Key("punctual.wait")
	watchKey    = attribute.Key("punctual.watch")
)

// other is the conventions' value for what is not recognised.
const other = "_OTHER"

var rpcSystem = semconv.RPCSystemNameKey.String("punctual")

// serverAttributes are for spans only: servers come and go, so as labels they would have no bound.
func serverAttributes(server string) []attribute.KeyValue {
	if server == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(server)
	number, err := strconv.Atoi(port)
	if err != nil { // a socket file
		return []attribute.KeyValue{semconv.ServerAddress(server)}
	}
	return []attribute.KeyValue{semconv.ServerAddress(host), semconv.ServerPort(number)}
}

// moveReasons gives a lasting label to each sentence of a client.MoveEvent.
var moveReasons = map[string]string{
	"the server knows no leader":                          "no_leader",
	"the server is behind the leader":                     "behind",
	"the server does not serve calls that another does":   "not_serving",
	"the server does not say who leads, and another does": "not_serving",
	"the server was silent":                               "silent",
	"the server is shutting down":                         "shutdown",
	"the server was removed from the list":                "removed",
	"the server holds too many abandoned calls":           "abandoned_calls",
	"spreading the load":                                  "rebalance",
	"the preferred server is well again":                  "preferred",
}
