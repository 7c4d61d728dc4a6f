package nomad

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/watching"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

const (
	// serviceReaders is how many services are read at a time.
	serviceReaders = 8
	// serviceCatchUp is how long a server that is behind the list has to catch up.
	serviceCatchUp = time.Second
	// snapshotPause separates a snapshot that failed from the next.
	snapshotPause = time.Second
)

// ServiceSelector chooses the instances that [WatchServices] follows.
// The zero value chooses all in the client's namespace.
type ServiceSelector struct {
	Scope
	// Tags keeps the instances that have every one of them.
	Tags []string
	// AllowStale lets any server answer, not only the leader.
	AllowStale bool
}

// ServiceSnapshot is every chosen instance of every service.
type ServiceSnapshot struct {
	// Index is a lower bound: nothing in the snapshot is older.
	Index uint64
	// Services is sorted by namespace and name. Each has at least one instance.
	Services []Service
}

// Service is the chosen instances of one service, sorted by address, port and ID.
type Service struct {
	Namespace string
	Name      string
	Instances []ServiceInstance
}

// WatchServices follows a changing set of services. It yields a snapshot at once,
// and another whenever the contents, indexes aside, differ from the last. Each is
// complete, and is the consumer's to keep or change.
//
// After an error, keep using the last snapshot: the watch goes on. It ends as
// [client.Watch] does. [client.OnConfirm] tells when servers answer again. It fires
// before the services are read, so if an error follows it, the snapshot was not confirmed.
//
// It parks one poll, however many services there are. Each change to the registry
// costs one read for each chosen service; [client.MinInterval] limits how often.
func WatchServices(ctx context.Context, c *Client, sel ServiceSelector, opts ...client.WatchOption) iter.Seq2[ServiceSnapshot, error] {
	sel.Tags = slices.Clone(sel.Tags)
	return func(yield func(ServiceSnapshot, error) bool) {
		w := serviceWatch{client: c, selector: sel, opts: opts}
		for {
			err := w.follow(ctx, yield)
			if err == nil || !watching.YieldError(ctx, yield, err) {
				return
			}
			// Retry on a timer, since the list may never change again.
			select {
			case <-time.After(snapshotPause):
			case <-ctx.Done():
				return
			}
		}
	}
}

var registryList = rpc.Query[ServiceListRequest, registryReply](ServiceList.Name())

// registryReply has the index among its contents, where [client.OnlyChanges] sees it.
// An instance can change while every name and tag stays the same.
type registryReply struct {
	query.Meta `codec:"Meta"` // the client still fills it; the tag frees the name Index
	Index      uint64
	Services   sortedNamespaces
}

type serviceWatch struct {
	client   *Client
	selector ServiceSelector
	opts     []client.WatchOption

	index uint64    // of the newest list, and 0 before the first
	last  []Service // a private copy of what was last yielded, and nil before that
}

// follow yields snapshots until the watch is over, or one cannot be completed.
func (w *serviceWatch) follow(ctx context.Context, yield func(ServiceSnapshot, error) bool) error {
	req := ServiceListRequest{
		Options: query.Options{MinQueryIndex: w.index, AllowStale: w.selector.AllowStale},
		Scope:   w.selector.Scope,
	}
	for update, err := range Watch(ctx, w.client, registryList, req, w.opts...) {
		if err != nil {
			if !yield(ServiceSnapshot{}, err) {
				break
			}
			continue
		}
		w.index = update.Reply.Index
		services := w.candidates(update.Reply.Services)
		if err := w.readAll(ctx, services); err != nil {
			return err
		}
		services = slices.DeleteFunc(services, func(s Service) bool { return len(s.Instances) == 0 })
		if w.last != nil && slices.EqualFunc(services, w.last, sameService) {
			continue
		}
		w.last = cloneServices(services)
		if !yield(ServiceSnapshot{Index: w.index, Services: services}, nil) {
			break
		}
	}
	return nil
}

// candidates returns, in order, the services that may have a chosen instance.
func (w *serviceWatch) candidates(list []NamespaceServices) []Service {
	var services []Service
	for _, namespace := range list {
		for _, stub := range namespace.Services {
			if w.selector.matches(stub.Tags) {
				services = append(services, Service{Namespace: namespace.Namespace, Name: stub.ServiceName})
			}
		}
	}
	slices.SortFunc(services, func(a, b Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return services
}

// readAll fills in the instances of every service, or returns the first error.
func (w *serviceWatch) readAll(ctx context.Context, services []Service) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var readers sync.WaitGroup
	for first := range min(serviceReaders, len(services)) {
		readers.Go(func() {
			for i := first; i < len(services) && ctx.Err() == nil; i += serviceReaders {
				if err := w.read(ctx, &services[i]); err != nil {
					cancel(err)
				}
			}
		})
	}
	readers.Wait()
	return context.Cause(ctx)
}

func (w *serviceWatch) read(ctx context.Context, service *Service) error {
	req := ServiceRequest{
		// A server that is as new as the list answers this at once.
		Options:     query.Options{MinQueryIndex: w.index - 1, MaxQueryTime: serviceCatchUp, AllowStale: w.selector.AllowStale},
		Scope:       w.selector.Scope,
		ServiceName: service.Name,
	}
	req.Namespace = service.Namespace
	reply, err := w.client.Service(ctx, req)
	if err == nil && req.AllowStale && reply.Index < w.index {
		// The server is behind by one write, which looks like "nothing changed". Ask the leader.
		req.Options = query.Options{}
		reply, err = w.client.Service(ctx, req)
	}
	if err != nil {
		return err
	}
	service.Instances = slices.DeleteFunc(reply.Instances, func(in ServiceInstance) bool { return !w.selector.matches(in.Tags) })
	slices.SortFunc(service.Instances, func(a, b ServiceInstance) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Port, b.Port), cmp.Compare(a.ID, b.ID))
	})
	return nil
}

func (s ServiceSelector) matches(tags []string) bool {
	return !slices.ContainsFunc(s.Tags, func(want string) bool { return !slices.Contains(tags, want) })
}

func sameService(a, b Service) bool {
	return a.Namespace == b.Namespace && a.Name == b.Name && slices.EqualFunc(a.Instances, b.Instances, sameInstance)
}

func sameInstance(a, b ServiceInstance) bool {
	return a.ID == b.ID && a.Address == b.Address && a.Port == b.Port && slices.Equal(a.Tags, b.Tags) &&
		a.Datacenter == b.Datacenter && a.NodeID == b.NodeID && a.JobID == b.JobID && a.AllocID == b.AllocID
}

// cloneServices returns a deep copy that is never nil.
func cloneServices(services []Service) []Service {
	clones := make([]Service, len(services))
	for i, service := range services {
		service.Instances = slices.Clone(service.Instances)
		for j := range service.Instances {
			service.Instances[j].Tags = slices.Clone(service.Instances[j].Tags)
		}
		clones[i] = service
	}
	return clones
}
