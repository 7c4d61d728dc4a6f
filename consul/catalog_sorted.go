package consul

import (
	"slices"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// A server lists a service's tags in another order each time, which a watch would take
// for a change. So they are sorted as they are decoded, before it compares them.
var sortedServiceList = rpc.Query[ServiceListRequest, sortedServiceReply](ServiceList.Name())

type sortedServiceReply struct {
	query.Meta
	Services              sortedTags
	ResultsFilteredByACLs bool
}

func (r *sortedServiceReply) exported() *ServiceListReply {
	if r == nil {
		return nil
	}
	return &ServiceListReply{Meta: r.Meta, Services: r.Services, ResultsFilteredByACLs: r.ResultsFilteredByACLs}
}

type sortedTags map[string][]string

func (s *sortedTags) CodecEncodeSelf(e *msgpack.Encoder) { e.MustEncode(map[string][]string(*s)) }

func (s *sortedTags) CodecDecodeSelf(d *msgpack.Decoder) {
	d.MustDecode((*map[string][]string)(s))
	for _, tags := range *s {
		slices.Sort(tags)
	}
}
