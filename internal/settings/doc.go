// Package settings turns what users of the nomad and consul packages configure,
// in code or in the environment, into a client.Config.
package settings
