package interop_test

import (
	"fmt"
	"log"
	"time"

	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"

	"github.com/punctual/punctual/httpapi"
)

// The poll returns when the jobs change or after five minutes, even if its server dies meanwhile.
func Example_nomad() {
	transport, err := httpapi.New(httpapi.Config{
		Servers: []string{"http://10.0.0.1:4646", "http://10.0.0.2:4646", "http://10.0.0.3:4646"},
	})
	if err != nil {
		log.Panic(err)
	}
	defer transport.Close()

	config := nomad.DefaultConfig()
	config.Address = "http://10.0.0.1:4646"
	config.HttpClient = transport.Client() // the added line
	client, err := nomad.NewClient(config)
	if err != nil {
		log.Panic(err)
	}

	for index := uint64(0); ; {
		jobs, meta, err := client.Jobs().List(&nomad.QueryOptions{WaitIndex: index, WaitTime: 5 * time.Minute})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(len(jobs), "jobs")
		index = meta.LastIndex
	}
}

// With no Servers, requests go to the client's own address, and polls outlast that agent's restart.
func Example_consul() {
	transport, err := httpapi.New(httpapi.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer transport.Close()

	config := consul.DefaultConfig()
	config.HttpClient = transport.Client() // the added line
	client, err := consul.NewClient(config)
	if err != nil {
		log.Panic(err)
	}

	for index := uint64(0); ; {
		instances, meta, err := client.Health().Service("web", "", true, &consul.QueryOptions{WaitIndex: index})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(len(instances), "healthy instances")
		index = meta.LastIndex
	}
}

// The transport reads the TLS variables by itself. This applies Nomad's to every request, and checks them at once.
func Example_tls() {
	tlsFromEnv, err := httpapi.NomadTLS() // or httpapi.ConsulTLS
	if err != nil {
		log.Panic(err)
	}
	transport, err := httpapi.New(httpapi.Config{TLS: tlsFromEnv})
	if err != nil {
		log.Panic(err)
	}
	defer transport.Close()

	config := nomad.DefaultConfig()
	config.HttpClient = transport.Client()
	client, err := nomad.NewClient(config)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(client.Status().Leader())
}

// Given a unix:// address, consul/api drops its HTTP client. So the socket goes in Servers instead.
func Example_socket() {
	transport, err := httpapi.New(httpapi.Config{Servers: []string{"unix:///run/consul/http.sock"}})
	if err != nil {
		log.Panic(err)
	}
	defer transport.Close()

	config := consul.DefaultConfig()
	config.Address = "http://localhost" // stands for the socket
	config.HttpClient = transport.Client()
	client, err := consul.NewClient(config)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(client.Status().Leader())
}
