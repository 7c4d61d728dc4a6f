package misfit_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type (
	request struct{ query.Options }
	reply   struct{ query.Meta }

	blocking[T any] interface {
		*T
		query.Blocking
	}
	withMeta[T any] interface {
		*T
		query.Reply
	}
)

func connect(t *testing.T, identity func(context.Context) (query.Identity, error)) (*server.Server, *client.Client) {
	s, err := server.New(server.Config{})
	require.NoError(t, err)
	listener := wiretest.Listen(t)
	go s.Serve(listener) //nolint:errcheck // it ends with the server
	c, err := client.New(client.Config{Servers: []string{"server"}, Dial: listener.Dial, Identity: identity})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close(); s.Close() })
	return s, c
}

// watch follows an index that goes from 7 to 8, with the first two types on the client and the others on
// the server. It wants an error that contains failure, or if that is empty, the change from one parked poll.
func watch[Req, Reply, ServerReq, ServerReply any, A blocking[Req], B withMeta[Reply], C blocking[ServerReq], D withMeta[ServerReply]](failure string) func(*testing.T) {
	return func(t *testing.T) {
		wiretest.Bubble(t, func(t *testing.T) {
			s, c := connect(t, nil)
			var index server.Index
			index.Set(7)
			calls := 0
			server.Handle(s, rpc.Query[ServerReq, ServerReply, C, D]("T.Get"), func(ctx context.Context, req *ServerReq) (*ServerReply, error) {
				calls++
				return server.Block[ServerReply, D](ctx, *C(req).QueryOptions(), &index, func() (*ServerReply, error) { return nil, nil })
			})
			defer time.AfterFunc(30*time.Second, func() { index.Next() }).Stop()
			ctx, cancel := context.WithTimeout(t.Context(), 31*time.Second)
			defer cancel()

			var seen []uint64
			for update, err := range client.Watch(ctx, c, rpc.Query[Req, Reply, A, B]("T.Get"), *new(Req)) {
				if err != nil {
					require.NotEmpty(t, failure, "%v", err)
					assert.ErrorContains(t, err, failure)
					return
				}
				seen = append(seen, B(update.Reply).QueryMeta().Index)
			}
			assert.Empty(t, failure)
			assert.Equal(t, []uint64{7, 8}, seen)
			s.Close() // so that calls can be read
			assert.LessOrEqual(t, calls, 3)
		})
	}
}

type (
	ownIndex struct {
		query.Meta
		Index uint64
	}
	textIndex struct {
		query.Meta
		Index string
	}
	taggedIndex struct {
		query.Meta
		Position int `codec:"Index"`
	}
	Written    struct{ Index uint64 }
	twoIndexes struct {
		query.Meta
		Written
	}
	ownLeader struct {
		query.Meta
		KnownLeader bool
	}
	nestedMeta struct {
		query.Meta `json:"meta"`
	}
	nestedBesideIndex struct {
		query.Meta `json:"meta"`
		Index      string
	}
	droppedMeta struct {
		query.Meta `json:"-"`
	}

	ownMinIndex struct {
		query.Options
		MinQueryIndex uint64
	}
	ownWait struct {
		query.Options
		MaxQueryTime string
	}
	nestedOptions struct {
		query.Options `json:"options"`
	}
	droppedOptions struct {
		query.Options `json:"-"`
	}
	waitByValue struct{ query.Options }
)

func (r waitByValue) SetTimeToBlock(wait time.Duration) { r.Options.SetTimeToBlock(wait) }

func TestAWatchWorksOrNamesTheCause(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"control":                      watch[request, reply, request, reply](""),
		"the client hides Index":       watch[request, ownIndex, request, reply]("query.Meta.Index"),
		"the server hides it":          watch[request, reply, request, ownIndex]("query.Meta.Index"),
		"by a tag":                     watch[request, taggedIndex, request, reply]("query.Meta.Index"),
		"with another type":            watch[request, textIndex, request, textIndex]("query.Meta.Index"),
		"Index is ambiguous":           watch[request, twoIndexes, request, twoIndexes]("query.Meta.Index"),
		"the client drops Meta":        watch[request, droppedMeta, request, reply]("query.Meta.Index"),
		"the server drops it":          watch[request, reply, request, droppedMeta](""),
		"an unused field is hidden":    watch[request, ownLeader, request, ownLeader](""),
		"the client nests Meta":        watch[request, nestedMeta, request, reply](""),
		"the server nests it":          watch[request, reply, request, nestedMeta](""),
		"both nest it beside an Index": watch[request, nestedBesideIndex, request, nestedBesideIndex](""),

		"the client hides MinQueryIndex": watch[ownMinIndex, reply, request, reply]("query.Options.MinQueryIndex"),
		"the server hides that":          watch[request, reply, ownMinIndex, reply](""),
		"the client hides MaxQueryTime":  watch[ownWait, reply, request, reply]("query.Options.MaxQueryTime"),
		"the client nests Options":       watch[nestedOptions, reply, request, reply](""),
		"the server nests them":          watch[request, reply, nestedOptions, reply](""),
		"both drop them":                 watch[droppedOptions, reply, droppedOptions, reply](""),
		"the wait is set on a copy":      watch[waitByValue, reply, request, reply]("SetTimeToBlock method of misfit_test.waitByValue has a value receiver"),
	} {
		t.Run(name, test)
	}
}

func TestAReadThatDoesNotBlockFillsAHiddenFieldToo(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		s, c := connect(t, nil)
		meta := query.Meta{Index: 7, KnownLeader: true}
		server.Handle(s, rpc.Query[request, reply]("T.Get"), func(context.Context, *request) (*reply, error) { return &reply{meta}, nil })

		index, err := client.Call(t.Context(), c, rpc.Query[request, ownIndex]("T.Get"), request{})
		require.NoError(t, err)
		assert.Equal(t, &ownIndex{meta, 7}, index)

		leader, err := client.Call(t.Context(), c, rpc.Query[request, ownLeader]("T.Get"), request{})
		require.NoError(t, err)
		assert.Equal(t, &ownLeader{meta, true}, leader)
	})
}

type (
	tokenRequest struct {
		query.NoWait
		Token string
	}
	byPointer  struct{ tokenRequest }
	byValue    struct{ tokenRequest }
	throughMap struct {
		query.NoWait
		Headers map[string]string
	}
	embedded struct {
		query.NoWait
		query.Identity
	}
	embeddedAndSet struct{ embedded }
)

func (r *byPointer) SetIdentity(id query.Identity)      { r.Token = id.Token }
func (r byValue) SetIdentity(id query.Identity)         { r.Token = id.Token }
func (r throughMap) SetIdentity(id query.Identity)      { r.Headers["Token"] = id.Token }
func (r *embeddedAndSet) SetIdentity(id query.Identity) { r.Identity = id }

// send wants an error that contains failure, or if that is empty, the token to arrive.
func send[Req any, P interface {
	*Req
	query.Request
}](req Req, token, failure string) func(*testing.T) {
	return func(t *testing.T) {
		wiretest.Bubble(t, func(t *testing.T) {
			identity := func(context.Context) (query.Identity, error) { return query.Identity{Token: token}, nil }
			if token == "" {
				identity = nil
			}
			s, c := connect(t, identity)
			type received struct {
				tokenRequest
				Headers map[string]string
			}
			server.Handle(s, rpc.Write[received, string]("T.Who"), func(_ context.Context, req *received) (*string, error) {
				return new(req.Token + req.Headers["Token"]), nil
			})

			got, err := client.Call(t.Context(), c, rpc.Write[Req, string, P]("T.Who"), req)

			if failure == "" {
				require.NoError(t, err)
				assert.Equal(t, token, *got)
				return
			}
			require.ErrorContains(t, err, failure)
			assert.NotContains(t, err.Error(), "s3cret")
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		})
	}
}

func TestATokenArrivesOrTheCauseIsNamed(t *testing.T) {
	const notSent = "query.Identity, whose token is never sent"
	for name, test := range map[string]func(*testing.T){
		"control":                    send(byPointer{}, "s3cret", ""),
		"a value receiver":           send(byValue{}, "s3cret", "SetIdentity method of misfit_test.byValue has a value receiver"),
		"one with no token to lose":  send(byValue{}, "", ""),
		"one that takes effect":      send(throughMap{Headers: map[string]string{}}, "s3cret", ""),
		"an embedded Identity":       send(embedded{}, "s3cret", notSent),
		"one that the caller fills":  send(embedded{Identity: query.Identity{Token: "s3cret"}}, "", notSent),
		"one that SetIdentity fills": send(embeddedAndSet{}, "s3cret", notSent),
		"one that has only a region": send(embedded{Identity: query.Identity{Region: "west"}}, "", ""),
	} {
		t.Run(name, test)
	}
}
