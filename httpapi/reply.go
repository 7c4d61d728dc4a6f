package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// maxErrorText is how much of an error's body is classified and reported.
const maxErrorText = 1 << 10

// failure is an answer that the engine may retry.
type failure struct {
	err                          error // nil for any other answer
	refused, noRegion, blameless bool
}

// failureOf reads a reply's status and text, in either product's dialect.
func failureOf(r *request, trip *roundTrip) (f failure) {
	status := trip.reply.StatusCode
	staleDenial := status == http.StatusForbidden && r.Stale && r.asksForStale() // the leader is asked (rule 6)
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests && !staleDenial || r.api.Has(dialect.HealthStatus) {
		return f
	}
	message := errorText(trip)
	meaning := dialect.ClassifyEither(message)
	switch {
	case staleDenial:
		meaning = dialect.Meaning{Class: rpc.ErrPermissionDenied}
	case status == http.StatusTooManyRequests:
		meaning = dialect.Meaning{Class: rpc.ErrRateLimited, Refused: true}
		f.blameless = dialect.IsConnectionLimit(message)
	case meaning.NoRegion, isRetryable(meaning.Class):
	case http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout: // from a load balancer
		meaning, message = dialect.Meaning{Class: rpc.ErrUnavailable}, ""
	default:
		return f
	}
	f.refused, f.noRegion = meaning.Refused, meaning.NoRegion
	f.err = &rpc.ServerError{Message: cmp.Or(text.Mask(message, r.tokens()), trip.reply.Status), Class: meaning.Class}
	return f
}

func isRetryable(class error) bool {
	return errors.Is(class, rpc.ErrUnavailable) || errors.Is(class, rpc.ErrNoLeader) || errors.Is(class, rpc.ErrRateLimited)
}

// errorText unpacks the body if the caller asked for gzip itself, as nomad/api does.
func errorText(trip *roundTrip) string {
	var body io.Reader = bytes.NewReader(trip.body)
	if trip.reply.Header.Get("Content-Encoding") == "gzip" {
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return ""
		}
		body = unpacked
	}
	start, _ := io.ReadAll(io.LimitReader(body, maxErrorText)) // what could be read is enough
	if len(start) == maxErrorText {                            // the cut may have split a token, which would then escape the mask
		start = start[:bytes.LastIndexByte(start, ' ')+1]
	}
	return strings.TrimSpace(string(start))
}

// indexHeaders are spelt as package http keeps them, so that a look-up makes no copy.
var indexHeaders = []struct{ index, knownLeader string }{
	{"X-Nomad-Index", "X-Nomad-Knownleader"},
	{"X-Consul-Index", "X-Consul-Knownleader"},
}

// metaOf returns the reply's index. One without a usable index counts as a change, so it is returned at once.
func metaOf(r *request, reply *http.Response) *query.Meta {
	changed := &query.Meta{Index: max(r.Index+1, 2)}
	if reply.StatusCode >= http.StatusMultipleChoices && reply.StatusCode != http.StatusNotFound {
		return changed
	}
	if r.api.Has(dialect.ContentHash) {
		if r.Wait > 0 && reply.Header.Get("X-Consul-Contenthash") == r.params.Get("hash") {
			return &query.Meta{Index: r.Index}
		}
		return changed
	}
	for _, product := range indexHeaders {
		text := reply.Header.Get(product.index)
		if text == "" {
			continue
		}
		index, err := strconv.ParseUint(text, 10, 64)
		switch {
		case err != nil:
			continue
		case r.api.Has(dialect.HashIndex) && index != r.Index:
			return changed
		case index == 0 && r.Kind == rpc.KindQuery: // a poll with index 0 would not block (rule 7)
			reply.Header.Set(product.index, "1")
		}
		return &query.Meta{Index: index, KnownLeader: reply.Header.Get(product.knownLeader) == "true"}
	}
	return changed
}
