// Command catalog follows the healthy instances of every service in Consul, as a load balancer would.
// It finds the agent as consul/api does, through CONSUL_HTTP_ADDR.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/watch"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	transport, err := httpapi.New(httpapi.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer transport.Close()
	config := api.DefaultConfig()
	config.HttpClient = transport.Client()
	c, err := api.NewClient(config)
	if err != nil {
		log.Panic(err)
	}

	services := httpapi.Source(func(ctx context.Context, _ struct{}, index uint64) ([]string, uint64, error) {
		tags, meta, err := c.Catalog().Services((&api.QueryOptions{WaitIndex: index}).WithContext(ctx))
		if err != nil {
			return nil, 0, err
		}
		return slices.Sorted(maps.Keys(tags)), meta.LastIndex, nil
	})
	health := httpapi.Source(func(ctx context.Context, name string, index uint64) ([]*api.ServiceEntry, uint64, error) {
		entries, meta, err := c.Health().Service(name, "", true, (&api.QueryOptions{WaitIndex: index}).WithContext(ctx))
		if err != nil {
			return nil, 0, err
		}
		return entries, meta.LastIndex, nil
	})
	names := watch.Share(ctx, services, struct{}{})
	all := watch.Each(ctx, names, func(names *[]string) []string { return *names }, health, func(name string) string { return name })

	for update, err := range all.Updates(ctx) {
		if err != nil {
			log.Print(err) // keep the last routes
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(*update.Reply)) {
			fmt.Printf("%q has %d healthy instances\n", name, len(*(*update.Reply)[name]))
		}
		fmt.Println()
	}
}
