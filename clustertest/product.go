package clustertest

import (
	"errors"
	"reflect"
	"time"

	"github.com/punctual/punctual/rpc"
)

// The errors of real servers, exactly as they send them.
//
//nolint:staticcheck // clients match these texts, capitals included
var (
	errNoLeader       = errors.New("No cluster leader")
	errLeadershipLost = errors.New("leadership lost while committing log")
	errDenied         = errors.New("Permission denied")
)

// product holds what differs between Nomad's servers and Consul's.
type product struct {
	port       int
	hold       time.Duration // how long a call waits for a leader
	maxWait    time.Duration
	emptyIndex uint64 // the index of a table that was never written

	forwardPrefix string // marks an error that came from another server
	dialPrefix    string // marks a failure to reach another server

	forwardsStatus  bool // Status.Leader and Status.Peers go to the leader unless stale
	restoreReleases bool // a restore ends parked polls

	region        string
	regionField   string
	regionsMethod string
	missingRegion string
	unknownRegion string
}

func productOf(d rpc.Dialect) product {
	if d == rpc.Consul {
		return product{
			port:            8300,
			hold:            7 * time.Second,
			maxWait:         10 * time.Minute,
			emptyIndex:      1,
			forwardPrefix:   "rpc error making call: ",
			dialPrefix:      "rpc error getting client: ",
			restoreReleases: true,
			region:          "dc1",
			regionField:     "Datacenter",
			regionsMethod:   "Catalog.ListDatacenters",
			missingRegion:   "No path to datacenter",
			unknownRegion:   "No path to datacenter",
		}
	}
	return product{
		port:           4647,
		hold:           5 * time.Second,
		maxWait:        5 * time.Minute,
		forwardPrefix:  "rpc error: ",
		dialPrefix:     "rpc error: ",
		forwardsStatus: true,
		region:         "global",
		regionField:    "Region",
		regionsMethod:  "Region.List",
		missingRegion:  "missing region for target RPC",
		unknownRegion:  "No path to region",
	}
}

// checkRegion refuses a request whose region field does not say want. A request
// without such a field passes.
func (p product) checkRegion(req any, want string) error {
	v := reflect.ValueOf(req).Elem()
	if v.Kind() != reflect.Struct {
		return nil
	}
	field, ok := v.Type().FieldByName(p.regionField)
	if !ok || field.Type.Kind() != reflect.String {
		return nil
	}
	switch named, err := v.FieldByIndexErr(field.Index); {
	case err != nil || named.String() == "":
		return errors.New(p.missingRegion)
	case named.String() != want:
		return errors.New(p.unknownRegion)
	}
	return nil
}
