// Watch prints the changes to Nomad jobs, services or variables, or to Consul
// keys, as text or as JSON lines.
//
//	watch [flags] jobs|services|variables|keys [prefix]
//
// It finds the cluster through -servers or PUNCTUAL_SERVERS, and its token and
// certificates through the usual NOMAD_ or CONSUL_ variables. With no cluster
// given, it plays a short demonstration on one in its own process; demo.go shows
// how to fake Nomad and Consul methods with package clustertest.
//
// With -out FILE, "watch services" keeps a file of addresses, one instance to a
// line or as JSON. The file is replaced atomically, and only when its contents
// change. Its modification time is when a server last confirmed it. Through an
// outage it stays as it is, and each warning says how old it is.
//
// Variables and keys often hold secrets, so values are printed only with -values.
package main
