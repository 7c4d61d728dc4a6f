package nomad

import (
	"cmp"
	"slices"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// A server lists namespaces, services and tags in another order each time, which a watch
// would take for a change. So they are sorted as they are decoded, before it compares them.
var sortedServiceList = rpc.Query[ServiceListRequest, sortedServiceReply](ServiceList.Name())

type sortedServiceReply struct {
	query.Meta
	Services sortedNamespaces
}

func (r *sortedServiceReply) exported() *ServiceListReply {
	if r == nil {
		return nil
	}
	return &ServiceListReply{Meta: r.Meta, Namespaces: r.Services}
}

type sortedNamespaces []NamespaceServices

func (s *sortedNamespaces) CodecEncodeSelf(e *msgpack.Encoder) { e.MustEncode([]NamespaceServices(*s)) }

func (s *sortedNamespaces) CodecDecodeSelf(d *msgpack.Decoder) {
	d.MustDecode((*[]NamespaceServices)(s))
	byName := func(a, b ServiceStub) int { return cmp.Compare(a.ServiceName, b.ServiceName) }
	for _, namespace := range *s {
		slices.SortFunc(namespace.Services, byName)
		for _, service := range namespace.Services {
			slices.Sort(service.Tags)
		}
	}
	slices.SortFunc(*s, func(a, b NamespaceServices) int { // a fake may list a namespace twice
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), slices.CompareFunc(a.Services, b.Services, byName))
	})
}
