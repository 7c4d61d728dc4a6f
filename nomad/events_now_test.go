package nomad_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

var fromNow = nomad.EventSelector{FromNow: true}

func TestEventsFromNowSkipThePastWithNoGap(t *testing.T) {
	for name, before := range map[string]func(*broker){
		"there are none":        func(*broker) {},
		"the server has them":   func(b *broker) { b.publish("a"); b.publish("b", "c") },
		"it has dropped them":   func(b *broker) { b.publish("a"); b.evicted.Store(1) },
		"the index is past 2³¹": func(b *broker) { b.SkipTo(1 << 32); b.publish("a"); b.publish("b") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := startBroker(t, 0)
				before(b)
				got := b.subscribe(t, fromNow)
				require.Empty(t, got.after(time.Hour))

				b.publish("new")

				assert.Equal(t, []string{"new"}, got.after(time.Hour))
			})
		})
	}
}

func TestEventsFromNowOnAServerThatIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, 0)
		cfg := b.ClientConfig()
		cfg.Servers = b.Followers()[:1]
		b.client = connect(t, nomad.Config{Client: cfg})
		b.Lag(cfg.Servers...)
		b.publish("a")
		b.publish("b")
		got := b.subscribe(t, fromNow)
		require.Empty(t, got.after(time.Hour))

		b.publish("new")
		b.Heal()

		assert.Equal(t, []string{"new"}, got.after(time.Hour))
	})
}

func TestEventsFromNowWaitForALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, 0)
		b.publish("a")
		b.LoseLeader()
		got := b.subscribe(t, fromNow)
		require.Equal(t, []string{"ERROR"}, got.after(25*time.Second))

		b.Elect()
		time.Sleep(3 * time.Second)
		b.publish("new")

		assert.Equal(t, []string{"new"}, got.after(time.Hour))
	})
}

func TestEventsFromNowThatAreCutOffBeforeTheFirst(t *testing.T) {
	for lost, want := range [][]string{{"new"}, {"GAP", "new"}} {
		synctest.Test(t, func(t *testing.T) {
			b := startBroker(t, 0)
			b.publish("a")
			got := b.subscribe(t, fromNow)
			require.Empty(t, got.after(time.Hour))

			b.Kill()
			for range lost {
				b.publish("lost")
			}
			b.evicted.Store(int64(1 + lost))
			b.Restart()
			time.Sleep(time.Minute)
			b.publish("new")

			assert.Equal(t, want, got.after(time.Hour))
		})
	}
}

func TestEventsRefuseFromNowWithAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := pullEvents(t, startBroker(t, 0).client, nomad.EventSelector{FromNow: true, After: 5})()
		assert.ErrorIs(t, err, rpc.ErrInvalid)
	})
}

func TestEventsFromNowOnARealServer(t *testing.T) {
	s := sharedSite(t)
	s.serve("before", 1)
	s.register(s.job("before", 0))
	services := map[nomad.Topic][]string{nomad.TopicService: nil}
	var token struct{ SecretID string }
	s.put("/v1/acl/policy/"+s.name, map[string]string{"Name": s.name, "Rules": `namespace "` + s.name + `" { capabilities = ["read-job"] }`}, nil)
	s.put("/v1/acl/token", map[string]any{"Type": "client", "Policies": []string{s.name}}, &token)

	for name, test := range map[string]struct {
		token    string
		selector nomad.EventSelector
	}{
		"the least policy": {token.SecretID, nomad.EventSelector{Topics: services}},
		"all namespaces":   {s.cluster.Token(), nomad.EventSelector{Topics: services, Scope: allNamespaces.Scope}},
		"all topics":       {s.cluster.Token(), nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicAll: {"web"}}}},
	} {
		s.serve("web", 1)
		ctx, cancel := context.WithCancel(t.Context())
		// The last probe's end is the only sign that the stream has found where now is.
		started := make(chan struct{})
		start := sync.OnceFunc(func() { close(started) })
		cfg := client.Config{Servers: s.cluster.Addrs()}
		cfg.Hooks.Call = func(e client.CallEvent) {
			if e.Method == "HostVolume.List" {
				start()
			}
		}
		c := connect(t, nomad.Config{Client: cfg, Namespace: s.name, Token: credentials.Token(test.token)})
		test.selector.FromNow = true
		first := make(chan string, 1)
		go func() {
			defer start()
			for event, err := range c.Events(ctx, test.selector) {
				first <- fmt.Sprintf("%s %v", event.Key, err)
				break
			}
		}()
		<-started

		id := s.serve("web", 2)

		select {
		case got := <-first:
			assert.Equal(t, id+" <nil>", got, name)
		case <-time.After(time.Minute):
			t.Error("no event came:", name)
		}
		cancel()
	}
}
