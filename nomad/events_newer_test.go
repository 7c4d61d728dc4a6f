package nomad_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type namespace struct {
	Name        string
	CreateIndex uint64
}

var allNamespaces = nomad.EventSelector{Scope: nomad.Scope{Namespace: nomad.AllNamespaces}}

func startBrokerWithNamespaces(t *testing.T) *broker {
	type list struct {
		query.Meta
		Namespaces []namespace
	}
	b := startBroker(t, 0)
	b.namespaces = clustertest.NewTable[[]namespace](b.Cluster, nil)
	clustertest.HandleQuery(b.namespaces, rpc.Query[nomad.ListRequest, list]("Namespace.ListNamespaces"), func(all []namespace, _ *nomad.ListRequest) (*list, error) {
		return &list{Namespaces: all}, nil
	})
	b.create("old")
	return b
}

func (b *broker) create(name string) {
	b.namespaces.Update(func(all []namespace, index uint64) []namespace {
		return append(slices.Clone(all), namespace{name, index})
	})
}

// uncoveredFromNow returns a test for the events of namespaces that this server does not know yet.
// An event's key starts with its namespace.
func (b *broker) uncoveredFromNow(ctx context.Context) func(nomad.Event) bool {
	if b.namespaces != nil {
		for _, known := range b.namespaces.Follow(ctx) {
			return func(e nomad.Event) bool {
				return !slices.ContainsFunc(known, func(n namespace) bool { return strings.HasPrefix(e.Key, n.Name) })
			}
		}
	}
	return func(nomad.Event) bool { return false }
}

func TestEventsOfANamespaceThatIsCreatedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBrokerWithNamespaces(t)
		b.publish("old1")
		got := b.subscribe(t, allNamespaces)
		require.Equal(t, []string{"old1"}, got.after(time.Hour))
		assert.Len(t, b.Requests(nomad.EventStream), 1)

		b.create("new")
		b.publish("new1")
		assert.Equal(t, []string{"new1"}, got.after(time.Second))

		b.Kill(b.serving())
		b.publish("new2")
		assert.Equal(t, []string{"new2"}, got.after(time.Hour))
	})
}

func TestEventsReportAGapIfTheyPassedANewNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBrokerWithNamespaces(t)
		b.publish("old0")
		got := b.subscribe(t, allNamespaces)
		require.Equal(t, []string{"old0"}, got.after(time.Minute))

		// After a burst of changes a watch pauses, so the stream outruns the news of the namespace.
		for range 5 {
			b.namespaces.Set(b.namespaces.Get())
			synctest.Wait()
		}
		b.create("new")
		b.publish("new1")
		b.publish("old1")
		assert.Equal(t, []string{"old1", "GAP"}, got.after(time.Minute))

		b.publish("new2")
		assert.Equal(t, []string{"new2"}, got.after(time.Hour))
	})
}

func TestEventsResumeOnAServerThatLacksANamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBrokerWithNamespaces(t)
		b.publish("old1")
		got := b.subscribe(t, allNamespaces)
		time.Sleep(time.Minute)
		inUse := b.serving()
		b.Lag(slices.DeleteFunc(b.Addrs(), func(addr string) bool { return addr == inUse })...)
		b.create("new")
		require.Equal(t, []string{"old1"}, got.after(time.Minute))
		require.Equal(t, inUse, b.serving())

		b.Kill(inUse)
		time.Sleep(10 * time.Second)
		b.Heal()
		b.publish("new1")

		assert.Equal(t, []string{"new1"}, got.after(time.Hour))
	})
}

func TestEventsOfAllNamespacesNeedTheRightInEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBrokerWithNamespaces(t)
		b.publish("old1")
		b.DenyStale()
		time.AfterFunc(2*time.Second, func() { b.Heal() })
		assert.Equal(t, []string{"old1"}, b.subscribe(t, allNamespaces).after(time.Minute), "servers that have just started")

		narrow := allNamespaces
		narrow.AuthToken = "one namespace"
		assert.Equal(t, []string{"DENIED"}, b.subscribe(t, narrow).after(2*time.Second))
	})
}

func TestEventsOfAllNamespacesEndLikeAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startBrokerWithNamespaces(t).client
		endsLikeAWatch(t, c, func(ctx context.Context) iter.Seq2[nomad.Event, error] { return c.Events(ctx, allNamespaces) })
	})
}

// publishElsewhere commits an event whose table the leader's probes do not show.
func (b *broker) publishElsewhere(key string) {
	b.log.Update(func(log []eventFrame, index uint64) []eventFrame {
		return append(slices.Clone(log), eventFrame{index, []nomad.Event{{Topic: "Operator", Key: key, Index: index}}})
	})
}

func startBrokerWithOtherTopics(t *testing.T) *broker {
	b := &broker{Cluster: clustertest.New(t, clustertest.Config{})}
	b.log = clustertest.NewTable[[]eventFrame](b.Cluster, nil)
	clustertest.HandleStream(b.Cluster, nomad.EventStream, b.stream)
	clustertest.HandleQuery(clustertest.NewTable(b.Cluster, 0), nomad.JobGet, func(int, *nomad.JobRequest) (*nomad.JobReply, error) {
		return &nomad.JobReply{}, nil
	})
	b.client = connect(t, nomad.Config{Client: b.ClientConfig()})
	return b
}

func TestEventsOfALaterTopicWaitForAServerThatIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBrokerWithOtherTopics(t)
		b.publishElsewhere("a")
		got := b.subscribe(t, nomad.EventSelector{})
		time.Sleep(time.Second)
		inUse := b.serving()
		b.Lag(slices.DeleteFunc(b.Addrs(), func(addr string) bool { return addr == inUse })...)
		b.publishElsewhere("b")
		require.Equal(t, []string{"a", "b"}, got.after(time.Second))

		b.Kill(inUse)
		assert.Empty(t, got.after(time.Minute))
		b.Heal()
		b.publishElsewhere("c")

		assert.Equal(t, []string{"c"}, got.after(time.Hour))
	})
}

func TestEventsOfALaterTopicFollowARebuiltClusterAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBrokerWithOtherTopics(t)
		backup := b.Snapshot()
		b.SkipTo(9000)
		b.publishElsewhere("old")
		got := b.subscribe(t, nomad.EventSelector{})
		require.Equal(t, []string{"old"}, got.after(time.Second))

		b.Rebuild(backup)
		time.Sleep(5 * time.Second)
		b.publishElsewhere("a")
		assert.Equal(t, []string{"GAP"}, got.after(3*time.Minute))
		b.publishElsewhere("b")
		b.publishElsewhere("c")

		assert.Equal(t, []string{"GAP", "b", "c"}, got.after(time.Hour))
	})
}
