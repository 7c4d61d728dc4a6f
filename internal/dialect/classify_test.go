package dialect

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/rpc"
)

func TestClassify(t *testing.T) {
	refused := func(class error) Meaning { return Meaning{Class: class, Refused: true} }
	inDoubt := func(class error) Meaning { return Meaning{Class: class} }
	for spec, cases := range map[*Spec]map[string]Meaning{
		&nomad: {
			"No cluster leader":                                                  refused(rpc.ErrNoLeader),
			"rpc error: rpc error: No cluster leader":                            refused(rpc.ErrNoLeader),
			"rpc error: raft apply failed: leadership lost while committing log": inDoubt(rpc.ErrNoLeader),
			"raft apply failed: node is not the leader":                          inDoubt(rpc.ErrNoLeader),
			"rpc error: failed to get conn: dial tcp: connection refused":        refused(rpc.ErrUnavailable),
			"rpc error: EOF": inDoubt(rpc.ErrUnavailable),
			"rpc error: write tcp 127.0.0.1:5->127.0.0.1:6: write: broken pipe": inDoubt(rpc.ErrUnavailable),
			"rpc error: msgpack decode error [pos 3]: EOF":                      inDoubt(rpc.ErrUnavailable),
			"msgpack decode error [pos 3]: wrong type":                          refused(nil),
			"stream closed by the operator":                                     {},
			"rpc error: Permission denied":                                      refused(rpc.ErrPermissionDenied),
			"ACL token not found":                                               refused(rpc.ErrPermissionDenied),
			"rpc: can't find service Variables.List":                            refused(rpc.ErrUnknownMethod),
			"Enforcing job modify index 3: job exists":                          refused(rpc.ErrConflict),
			"missing region for target RPC":                                     {Refused: true, NoRegion: true},
			`Invalid job type: "No cluster leader"`:                             {},
			"RPC Error:: 400,Permission denied":                                 refused(rpc.ErrInvalid),
			"RPC Error:: 404,job not found":                                     refused(rpc.ErrNotFound),
			"RPC Error:: 400,token lookup failed: no table":                     inDoubt(rpc.ErrInvalid),
			"RPC Error:: 4000,x":                                                {},
			"RPC Error:: 500,job not found":                                     {},
			"rpc error: failed to start stream: session shutdown":               refused(rpc.ErrUnavailable),
			"failed to reset heartbeat since server is not leader":              inDoubt(rpc.ErrNoLeader),
			"event dropped from buffer":                                         inDoubt(rpc.ErrUnavailable),
			"failed to open a streaming connection: EOF":                        inDoubt(rpc.ErrUnavailable),
			"variable error: encrypt: keyring has not been initialized yet":     refused(rpc.ErrUnavailable),
			"variable error: encrypt: bad key":                                  {},
			"failed to get connection to the audit log":                         {},
			"EOF_banner: no such flag":                                          {},
			"EOF-marker is missing":                                             {},
			"EOFé":                                                              {},
			"EOF: reading":                                                      inDoubt(rpc.ErrUnavailable),
			"rate limit exceeded":                                               {},
			"rpc error making call: No cluster leader":                          {},
		},
		&consul: {
			"rpc error making call: rpc error getting client: failed to get conn": refused(rpc.ErrUnavailable),
			"rpc error making call: stream closed":                                inDoubt(rpc.ErrUnavailable),
			"RPC rate limit exceeded":                                             refused(rpc.ErrRateLimited),
			"rpc error getting client: failed to start stream: EOF":               refused(rpc.ErrUnavailable),
			"rpc error making call: please resubmit call for rechunking":          refused(rpc.ErrUnavailable),
			"rate limit exceeded, try again later or against a different server":  refused(rpc.ErrRateLimited),
			"RPC Error:: 404,job not found":                                       {},
			"ACL not found":                                                       refused(rpc.ErrPermissionDenied),
			"codec.decoder: only encoded map":                                     refused(nil),
			"rpc error making call: codec.decoder: EOF":                           inDoubt(rpc.ErrUnavailable),
			"No path to datacenter":                                               {Refused: true, NoRegion: true},
		},
	} {
		for text, want := range cases {
			assert.Equal(t, want, spec.Classify(text), "%s: %s", spec.Name, text)
		}
	}
}

func TestAWordedErrorKeepsItsClassAndItsProof(t *testing.T) {
	for _, spec := range []*Spec{&nomad, &consul} {
		for _, mark := range marks {
			for _, refused := range []bool{true, false} {
				text := spec.FormatError(fmt.Errorf("saving: %w", mark.class), refused)
				assert.Equal(t, Meaning{Class: mark.class, Refused: refused}, spec.Classify(text), text)
			}
		}
		assert.Equal(t, "no such key", spec.FormatError(errors.New("no such key"), false))
	}
}

func TestAHandlersTextCannotPassForAMark(t *testing.T) {
	for _, quoted := range []string{"", refusedMark + "x", "rpc error: " + refusedMark, "[no leader] x"} {
		text := nomad.FormatError(errors.New(quoted), false)
		assert.NotEmpty(t, text)
		assert.Equal(t, Meaning{}, nomad.Classify(text), text)
	}
}

func TestAHandlersTextIsProofOnlyIfItIsExactlyARefusal(t *testing.T) {
	for _, spec := range []*Spec{&nomad, &consul} {
		for _, r := range spec.texts {
			for _, prefix := range append([]string{""}, spec.forwardPrefixes...) {
				exact, longer := prefix+r.start, prefix+r.start+" by the audit log"
				assert.Equal(t, exact, spec.FormatError(errors.New(exact), false))
				assert.Equal(t, longer, spec.FormatError(fmt.Errorf("%w", Verbatim(errors.New(longer))), false))

				got := spec.Classify(spec.FormatError(errors.New(longer), false))
				assert.Equal(t, Meaning{Class: spec.Classify(longer).Class}, got, longer)
				assert.True(t, spec.Classify(spec.FormatError(errors.New(longer), true)).Refused, longer)
			}
		}
	}
}

func TestOnlyTextsThatWouldPassForARefusalAreMarked(t *testing.T) {
	for text, want := range map[string]string{
		"failed to get connection to the audit log": "",
		"EOF_banner: no such flag":                  "",
		"failed to get conn: audit log":             "[unavailable] ",
		"raft apply failed: No cluster leader":      "[no leader] ",
		"No path to region west":                    "[error] ",
		"EOF in the audit log":                      "",
	} {
		assert.Equal(t, want+text, nomad.FormatError(errors.New(text), false))
	}
}
