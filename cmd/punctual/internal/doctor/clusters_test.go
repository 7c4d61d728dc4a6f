package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// memberOf returns a Consul agent of the datacenter "east" or "west", which are joined.
func memberOf(t *testing.T, datacenter string, peers ...string) *agent {
	a := newAgent(t, "Consul")
	a.routes["/v1/catalog/datacenters"] = reply(200, `["east","west"]`)
	a.routes["/v1/status/leader"] = reply(200, `"`+peers[0]+`"`)
	a.routes["/v1/status/peers"] = func(w http.ResponseWriter, r *http.Request) {
		answer := peers
		if cmp.Or(r.FormValue("dc"), datacenter) != datacenter {
			answer = []string{"elsewhere:1"}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}
	return a
}

// placesOf gives each row's cluster and region, and the step at which it failed.
func placesOf(rows []*Row) (places []string) {
	for _, row := range rows {
		places = append(places, strings.TrimSpace(fmt.Sprint(row.Cluster, " ", row.Region, " ", cmp.Or(row.Problem, &Problem{}).Step)))
	}
	return places
}

func TestAgentsAreGroupedByCluster(t *testing.T) {
	for name, test := range map[string]struct{ agents, want []string }{
		"one cluster":                        {[]string{"west a b", "west b a"}, []string{"0 west", "0 west"}},
		"one whose servers are replaced":     {[]string{"east a b", "east c d", "east b c"}, []string{"0 east", "0 east", "0 east"}},
		"two datacenters":                    {[]string{"west a", "east b", "west a"}, []string{"1 west cluster", "2 east cluster", "1 west cluster"}},
		"two clusters with one name":         {[]string{"east a", "east b"}, []string{"1 east cluster", "2 east cluster"}},
		"two datacenters with one address":   {[]string{"east a", "west a"}, []string{"1 east cluster", "2 west cluster"}},
		"one that cannot name its own place": {[]string{"east a", "north a"}, []string{"0 east", "0"}},
	} {
		t.Run(name, func(t *testing.T) {
			var urls []string
			for _, text := range test.agents {
				words := strings.Fields(text)
				urls = append(urls, memberOf(t, words[0], words[1:]...).start())
			}
			assert.Equal(t, test.want, placesOf(rowsOf(t, urls...)))
		})
	}
}

func TestTheReportSaysWhichServersBelongTogether(t *testing.T) {
	setTokens(t)
	denying, mute := memberOf(t, "west", "b:1"), memberOf(t, "west", "b:1")
	denying.routes["/v1/catalog/service/consul"] = reply(403, "ACL not found")
	mute.routes["/v1/status/peers"] = reply(403, "")
	hostile := newAgent(t, "Consul")
	hostile.routes["/v1/catalog/datacenters"] = reply(200, `["\u001b[2J`+consulToken+`"]`)
	urls := []string{memberOf(t, "east", "a:1").start(), denying.start(), memberOf(t, "east", "a:1").start(), mute.start(), hostile.start()}

	report := examine(t, Config{Servers: urls, Timeout: patient})

	const spans = "the list has servers of 3 Consul clusters; this is cluster "
	assert.Contains(t, report.String(), "\n"+urls[0]+", "+urls[2]+"\n  Problem: "+spans+`1, in the datacenter "east", led by a:1`+"\n")
	assert.Contains(t, report.String(), "\n"+urls[1]+"\n  Warning: "+spans+`2, in the datacenter "west", led by b:1`+"\n")
	assert.Contains(t, report.String(), "FAIL (east)")
	assertFails(t, report.Servers[1], stepToken, "refused the token", "this cluster")
	assert.Contains(t, report.String(), "\n"+urls[3]+"\n  Warning: asking for its peers failed")
}

func TestRPCServersAreGroupedByCluster(t *testing.T) {
	start := func(region string) *cluster { return newCluster(t, clustertest.Config{TCP: true, Region: region}) }
	eu, us, twin := start("eu"), start("us"), start("eu")

	rows := rowsOf(t, eu.Leader(), us.Leader(), eu.Followers()[0], twin.Leader())

	assert.Equal(t, []string{"1 eu cluster", "2 us cluster", "1 eu cluster", "3 eu cluster"}, placesOf(rows))
	assertFails(t, rows[2], stepCluster, `3 Nomad clusters; this is cluster 1, in the region "eu", led by `+eu.Leader(), "in one region")
}

func TestRealServersAreGroupedByCluster(t *testing.T) {
	t.Parallel()
	for name, product := range realProducts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			east := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "east"})
			west := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "west", Join: east})
			twin := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "west"})

			assert.Equal(t, []string{"0 west", "0 west"}, placesOf(rowsOf(t, west.Addrs()[0], west.URLs()[0])))
			assert.Equal(t,
				[]string{"1 east cluster", "2 west cluster", "3 west cluster", "1 east cluster", "2 west cluster", "3 west cluster"},
				placesOf(rowsOf(t, east.Addrs()[0], west.Addrs()[0], twin.Addrs()[0], east.URLs()[0], west.URLs()[0], twin.URLs()[0])))
		})
	}
}
