package httpapi

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// maxErrorText is how much of an error's body is classified and reported.
const maxErrorText = 1 << 10

// failure is an answer that says that the request has failed.
type failure struct {
	err                          error // nil for any other answer
	refused, noRegion, blameless bool
	final                        bool // it is not retried
}

// failureOf reads a reply's status and text, in either product's dialect.
func failureOf(r *request, trip *httpconn.Trip) (f failure) {
	status := trip.Reply.StatusCode
	isHealth := r.api.Has(dialect.HealthStatus) && (status == http.StatusTooManyRequests || status >= http.StatusInternalServerError)
	if status < http.StatusBadRequest || status == http.StatusNotFound || isHealth {
		return f
	}
	message := errorText(trip)
	meaning := dialect.ClassifyEither(message)
	switch {
	case status == http.StatusForbidden: // of a stale read, the leader is asked (rule 6)
		meaning.Class, f.final = rpc.ErrPermissionDenied, !r.Stale || !r.asksForStale()
	case status == http.StatusTooManyRequests:
		meaning = dialect.Meaning{Class: rpc.ErrRateLimited, Refused: true}
		f.blameless = dialect.IsConnectionLimit(message)
	case status < http.StatusInternalServerError:
		f.final = true
	case meaning.NoRegion, isRetryable(meaning.Class):
	case http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout: // from a load balancer
		meaning, message = dialect.Meaning{Class: rpc.ErrUnavailable}, ""
	default:
		f.final = true
	}
	f.refused, f.noRegion = meaning.Refused, meaning.NoRegion && !f.final
	f.err = &rpc.ServerError{Message: cmp.Or(text.Mask(message, r.tokens()), trip.Reply.Status), Class: meaning.Class}
	return f
}

func isRetryable(class error) bool {
	return errors.Is(class, rpc.ErrUnavailable) || errors.Is(class, rpc.ErrNoLeader) || errors.Is(class, rpc.ErrRateLimited)
}

// preview is the start of the body. It is unpacked if the caller asked for gzip itself, as nomad/api does.
func preview(trip *httpconn.Trip) string {
	var body io.Reader = trip.Body()
	if trip.Reply.Header.Get("Content-Encoding") == "gzip" {
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return ""
		}
		body = unpacked
	}
	start, _ := io.ReadAll(io.LimitReader(body, maxErrorText)) // what could be read is enough
	if len(start) == maxErrorText {
		return string(start)
	}
	return strings.TrimSpace(string(start))
}

func errorText(trip *httpconn.Trip) string {
	text := preview(trip)
	if len(text) == maxErrorText { // the cut may have split a token, which would then escape the mask
		text = strings.TrimSpace(text[:strings.LastIndexByte(text, ' ')+1])
	}
	return text
}

// describeReply tells the engine of an answer that is no failure.
func describeReply(r *request, a *answer) engine.Reply {
	trip := a.trip
	a.meta = metaOf(r, a.reply)
	reply := engine.Reply{Meta: &a.meta, Size: trip.Size}
	if r.cached || r.api.Has(dialect.OneAgent) { // the agent answers by itself, and may say anything of the leader
		return reply
	}
	for _, product := range indexHeaders {
		reply.NamesNoLeader = reply.NamesNoLeader || firstValue(trip.Reply.Header, product.knownLeader) == "false"
	}
	if r.Stale && reply.Meta.Index <= 1 && trip.Reply.StatusCode == http.StatusOK {
		reply.HasContents = !slices.Contains([]string{"", "null", "[]", "{}"}, preview(trip))
	}
	return reply
}

// indexHeaders are spelt as package http keeps them.
var indexHeaders = []struct{ index, knownLeader string }{
	{"X-Nomad-Index", "X-Nomad-Knownleader"},
	{"X-Consul-Index", "X-Consul-Knownleader"},
}

// metaOf returns the reply's index. One without a usable index counts as a change, so it is returned at once.
func metaOf(r *request, reply *http.Response) query.Meta {
	changed := query.Meta{Index: max(r.Index+1, 2)}
	if reply.StatusCode >= http.StatusMultipleChoices && reply.StatusCode != http.StatusNotFound {
		return changed
	}
	if r.api.Has(dialect.ContentHash) {
		if r.Wait > 0 && reply.Header.Get("X-Consul-Contenthash") == r.params.Get("hash") {
			return query.Meta{Index: r.Index}
		}
		return changed
	}
	for _, product := range indexHeaders {
		text := firstValue(reply.Header, product.index)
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
		return query.Meta{Index: index, KnownLeader: firstValue(reply.Header, product.knownLeader) == "true"}
	}
	return changed
}

// firstValue is [http.Header.Get] for a name that is canonical already.
func firstValue(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
