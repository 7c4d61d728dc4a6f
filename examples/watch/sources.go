package main

import (
	"cmp"
	"context"
	"io"
	"iter"
	"net"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/nomad"
)

// state is all that is watched, at one moment.
type state struct {
	items     map[string]fields // by name
	addresses []address         // of services only
}

// fields is what is printed of one item.
type fields map[string]any

type states = iter.Seq2[state, error]

// target is the cluster to watch.
type target struct {
	client client.Config
	useEnv bool // false for a demonstration, which must not be sent the user's token
}

// open starts the watch that opts ask for, and returns it with its client.
func open(ctx context.Context, opts options, to target, confirm client.WatchOption) (states, io.Closer, error) {
	if opts.kind == keys {
		c, err := newConsul(to)
		if err != nil {
			return nil, nil, err
		}
		return watchKeys(ctx, c, opts, confirm), c, nil
	}
	c, err := newNomad(to, opts.namespace)
	if err != nil {
		return nil, nil, err
	}
	switch opts.kind {
	case jobs:
		return watchJobs(ctx, c, opts, confirm), c, nil
	case variables:
		return watchVariables(ctx, c, opts, confirm), c, nil
	default:
		return watchServices(ctx, c, opts, confirm), c, nil
	}
}

func newNomad(to target, namespace string) (_ *nomad.Client, err error) {
	var cfg nomad.Config
	if to.useEnv {
		if cfg, err = nomad.ConfigFromEnv(); err != nil {
			return nil, err
		}
	}
	cfg.Client, cfg.Namespace = to.client, cmp.Or(namespace, cfg.Namespace)
	return nomad.New(cfg)
}

func newConsul(to target) (_ *consul.Client, err error) {
	var cfg consul.Config
	if to.useEnv {
		if cfg, err = consul.ConfigFromEnv(); err != nil {
			return nil, err
		}
	}
	cfg.Client = to.client
	return consul.New(cfg)
}

func watchJobs(ctx context.Context, c *nomad.Client, opts options, confirm client.WatchOption) states {
	updates := c.WatchJobs(ctx, nomad.ListRequest{Prefix: opts.prefix}, confirm)
	return statesOf(updates, func(u client.Update[nomad.JobListReply], s *state) {
		for _, job := range u.Reply.Jobs {
			running := 0
			if job.JobSummary != nil {
				for _, group := range job.JobSummary.Summary {
					running += group.Running
				}
			}
			s.items[job.Namespace+"/"+job.ID] = fields{"type": job.Type, "status": job.Status, "running": running, "index": job.JobModifyIndex}
		}
	})
}

func watchServices(ctx context.Context, c *nomad.Client, opts options, confirm client.WatchOption) states {
	snapshots := nomad.WatchServices(ctx, c, nomad.ServiceSelector{Tags: opts.tags}, confirm)
	return statesOf(snapshots, func(snapshot nomad.ServiceSnapshot, s *state) {
		for _, service := range snapshot.Services {
			if !strings.HasPrefix(service.Name, opts.prefix) {
				continue
			}
			var all []string
			for _, instance := range service.Instances {
				hostPort := net.JoinHostPort(instance.Address, strconv.Itoa(instance.Port))
				all = append(all, hostPort)
				s.addresses = append(s.addresses, address{service.Namespace, service.Name, hostPort})
			}
			s.items[service.Namespace+"/"+service.Name] = fields{"addresses": all}
		}
	})
}

func watchVariables(ctx context.Context, c *nomad.Client, opts options, confirm client.WatchOption) states {
	var last map[string]fields
	updates := c.WatchVariables(ctx, nomad.ListRequest{Prefix: opts.prefix}, confirm)
	return statesOf(updates, func(u client.Update[nomad.VariableListReply], s *state) {
		for _, variable := range u.Reply.Variables {
			name := variable.Namespace + "/" + variable.Path
			switch old := last[name]; {
			case !opts.values:
				s.items[name] = fields{"index": variable.ModifyIndex}
			case old["index"] == variable.ModifyIndex && old["error"] == nil && !u.Reset:
				s.items[name] = old
			default:
				s.items[name] = readVariable(ctx, c, variable)
			}
		}
		last = s.items
	})
}

// readVariable fetches the items, which a list lacks. A token may be allowed to
// list a variable and not to read it, so a failure affects only this variable.
func readVariable(ctx context.Context, c *nomad.Client, listed nomad.Variable) fields {
	reply, err := c.Variable(ctx, nomad.VariableRequest{Scope: nomad.Scope{Namespace: listed.Namespace}, Path: listed.Path})
	switch {
	case err != nil:
		return fields{"index": listed.ModifyIndex, "error": err.Error()}
	case reply.Variable == nil: // deleted since; the next list will say so
		return fields{"index": listed.ModifyIndex}
	}
	return fields{"index": reply.Variable.ModifyIndex, "items": reply.Variable.Items}
}

func watchKeys(ctx context.Context, c *consul.Client, opts options, confirm client.WatchOption) states {
	updates := c.WatchKeys(ctx, consul.KeyListRequest{Prefix: opts.prefix}, confirm)
	return statesOf(updates, func(u client.Update[consul.KeyListReply], s *state) {
		for _, entry := range u.Reply.Entries {
			item := fields{"index": entry.ModifyIndex}
			switch {
			case opts.values && utf8.Valid(entry.Value):
				item["value"] = string(entry.Value)
			case opts.values:
				item["base64"] = entry.Value
			}
			s.items[entry.Key] = item
		}
	})
}

// statesOf has fill turn each update into a state, and passes errors on.
func statesOf[Update any](updates iter.Seq2[Update, error], fill func(Update, *state)) states {
	return func(yield func(state, error) bool) {
		for update, err := range updates {
			s := state{items: map[string]fields{}}
			if err == nil {
				fill(update, &s)
			}
			if !yield(s, err) {
				return
			}
		}
	}
}
