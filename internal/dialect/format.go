package dialect

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/punctual/punctual/rpc"
)

// FormatError returns the text with which a server reports err. It is the inverse of Classify.
func (s *Spec) FormatError(err error, refused bool) string {
	message := err.Error()
	rest, _ := s.trimPrefixes(message)
	mark := markOf(err)
	switch {
	case mark != "":
	case rest == "", isMarked(rest): // an empty text would mean success
		mark = plainMark
	case (errors.As(err, new(rpc.Code)) || errors.As(err, new(*rpc.ServerError))) && s.Classify(message) != Meaning{}:
		// Its text is not its meaning, or says what became of another call.
		mark = plainMark
	case !refused && !errors.As(err, new(verbatim)) && s.onlyStartsLikeRefusal(message):
		mark = cmp.Or(markOf(s.Classify(message).Class), plainMark)
	}
	if refused {
		mark = refusedMark + mark
	}
	return mark + message
}

// Unmarked returns a server's error text without the marks that [Spec.FormatError] put before it.
func Unmarked(message string) string {
	message = strings.TrimPrefix(message, refusedMark)
	for _, r := range marks {
		if rest, ok := strings.CutPrefix(message, r.start); ok {
			return rest
		}
	}
	return strings.TrimPrefix(message, plainMark)
}

// onlyStartsLikeRefusal reports whether a client would take a handler's text for a refusal, though it is not exactly one.
func (s *Spec) onlyStartsLikeRefusal(message string) bool {
	rest, _ := s.trimPrefixes(message)
	exact := !strings.Contains(message, raftPrefix) && slices.ContainsFunc(s.texts, func(r row) bool { return r.start == rest })
	return !exact && s.Classify(message).Refused
}

// markOf returns the mark of err's class, or "" if it has none.
func markOf(err error) string {
	for _, r := range marks {
		if errors.Is(err, r.class) {
			return r.start
		}
	}
	return ""
}

func isMarked(message string) bool {
	return strings.HasPrefix(message, refusedMark) || strings.HasPrefix(message, plainMark) ||
		slices.ContainsFunc(marks, func(r row) bool { return strings.HasPrefix(message, r.start) })
}

type verbatim struct{ error }

func (v verbatim) Unwrap() error { return v.error }

// Verbatim marks err as the imitation of a real server's error. [Spec.FormatError] then lets its
// text pass for a refusal, however it goes on. Verbatim(nil) is nil.
func Verbatim(err error) error {
	if err == nil {
		return nil
	}
	return verbatim{err}
}
