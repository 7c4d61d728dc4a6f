package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
)

// The kinds of thing that can be watched.
const (
	jobs      = "jobs"
	services  = "services"
	variables = "variables"
	keys      = "keys"
)

const usage = `Usage: watch [flags] jobs|services|variables|keys [prefix]

Prints changes to Nomad jobs, services or variables, or to Consul keys. The token
and certificates come from the usual NOMAD_ or CONSUL_ environment variables.
With no servers, it plays a demonstration on a cluster in its own process.

`

type options struct {
	kind, prefix string
	servers      []string
	namespace    string
	tags         []string
	out          string
	json, values bool
}

func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("watch", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	servers := flags.String("servers", os.Getenv("PUNCTUAL_SERVERS"), "the servers' RPC `addresses`, separated by commas; or set PUNCTUAL_SERVERS")
	flags.StringVar(&o.namespace, "namespace", "", "Nomad's namespace, or * for all; or set NOMAD_NAMESPACE")
	flags.BoolVar(&o.json, "json", false, "write JSON instead of text")
	flags.BoolVar(&o.values, "values", false, "variables, keys: print their values, which may be secret")
	flags.StringVar(&o.out, "out", "", "services: keep their addresses in this `file`")
	flags.Func("tag", "services: keep the instances with this `tag`; may be repeated", func(tag string) error {
		o.tags = append(o.tags, tag)
		return nil
	})

	var words []string
	for { // flags may also follow the words
		err := flags.Parse(args)
		if errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(help, usage)
			flags.SetOutput(help)
			flags.PrintDefaults()
		}
		if err != nil {
			return o, err
		}
		if flags.NArg() == 0 {
			break
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
	o.servers = strings.FieldsFunc(*servers, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })

	switch len(words) {
	case 0:
		o.kind = services
	case 1:
		o.kind = words[0]
	case 2:
		o.kind, o.prefix = words[0], words[1]
	default:
		return o, fmt.Errorf("unexpected argument %q", words[2])
	}
	return o, o.check()
}

func (o options) check() error {
	httpAddr := "NOMAD_ADDR"
	if o.kind == keys {
		httpAddr = "CONSUL_HTTP_ADDR"
	}
	switch {
	case !slices.Contains([]string{jobs, services, variables, keys}, o.kind):
		return fmt.Errorf("cannot watch %q: choose jobs, services, variables or keys", o.kind)
	case o.kind != services && (o.out != "" || len(o.tags) > 0):
		return errors.New("-out and -tag are for services")
	case o.values && o.kind != variables && o.kind != keys:
		return errors.New("-values is for variables and keys")
	case o.namespace != "" && o.kind == keys:
		return errors.New("-namespace is for Nomad")
	case len(o.servers) == 0 && os.Getenv(httpAddr) != "":
		// Whoever set it expects a real cluster, and must not be given made-up data.
		return fmt.Errorf("%s is the HTTP API's address: give the RPC addresses in -servers or PUNCTUAL_SERVERS, or unset it for a demonstration", httpAddr)
	}
	return nil
}
