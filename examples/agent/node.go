package main

import (
	"crypto/rand"
	"fmt"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/nomad"
)

// newNode describes a new machine. An agent that is to come back as the same node
// would keep the two IDs on disk.
func newNode(name, datacenter string) nomad.Node {
	return nomad.Node{
		ID:         newUUID(),
		SecretID:   credentials.Secret(newUUID()),
		Name:       name,
		Datacenter: datacenter,
		Status:     "ready",
		Attributes: map[string]string{"driver.exec": "1"},
		NodeResources: nomad.NodeResources{
			CPU:      nomad.NodeCPU{Shares: 8000},
			Memory:   nomad.NodeMemory{MemoryMB: 16384},
			Disk:     nomad.NodeDisk{DiskMB: 100_000},
			Networks: []nomad.NodeNetwork{{Mode: "host"}},
		},
	}
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
