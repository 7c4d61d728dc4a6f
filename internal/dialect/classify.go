package dialect

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Meaning is what a server's error text says.
type Meaning struct {
	// Class is one of package rpc's errors, or nil for an application's own.
	Class error
	// Refused means that a write certainly was not applied.
	Refused bool
	// NoRegion says that the request's region or datacenter is empty or unknown.
	NoRegion bool
}

const raftPrefix = "raft apply failed: "

// Classify reads a server's error text. It matches only the start of what follows
// the prefixes, because errors quote the caller's input further in.
func (s *Spec) Classify(message string) Meaning {
	rest, wasForwarded := s.trimPrefixes(message)
	rest, refused := strings.CutPrefix(rest, refusedMark)
	excluded := forwarded
	if wasForwarded {
		excluded = direct
	}
	for _, table := range [][]row{marks, s.texts} {
		for _, r := range table {
			if r.traits&excluded == 0 && startsWithWords(rest, r.start) {
				return Meaning{Class: r.class, Refused: refused || r.traits&refusal != 0, NoRegion: r.traits&noRegion != 0}
			}
		}
	}
	return Meaning{Refused: refused}
}

// startsWithWords reports whether text starts with words, and the last of them ends there.
func startsWithWords(text, words string) bool {
	rest, ok := strings.CutPrefix(text, words)
	last, _ := utf8.DecodeLastRuneInString(words)
	next, _ := utf8.DecodeRuneInString(rest)
	return ok && (!inWord(last) || !inWord(next))
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' }

func (s *Spec) trimPrefixes(message string) (rest string, trimmed bool) {
	rest = message
	for before := ""; before != rest; {
		before = rest
		rest = strings.TrimPrefix(rest, raftPrefix)
		for _, prefix := range s.forwardPrefixes {
			rest = strings.TrimPrefix(rest, prefix)
		}
	}
	return rest, len(rest) < len(message)
}
