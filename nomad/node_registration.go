package nomad

import (
	"errors"
	"strings"

	"github.com/punctual/punctual/query"
)

// SetIdentity implements [query.Identified]. It takes the client's token only if that is a JWT,
// which introduces a node. Since 1.11, Nomad denies an ACL token, and a secret that it does not know yet.
func (r *NodeRegisterRequest) SetIdentity(id query.Identity) {
	if strings.Count(id.Token, ".") != 2 {
		id.Token = ""
	}
	r.Scope.SetIdentity(id)
}

func (r *NodeRegisterRequest) validate() error {
	if r.Node.NodeResources.CPU.Shares > 0 {
		return nil
	}
	for name := range r.Node.Attributes {
		if strings.HasPrefix(name, "driver.") {
			return errors.New("the node offers a driver but no CPU, which makes evaluations fail on Nomad 1.7 to 1.10.2; set NodeResources.CPU.Shares")
		}
	}
	return nil
}

// nodeRegistration is a [NodeRegisterRequest] as it is sent. Since 1.7, Nomad counts a node's
// CPU only if it has cores. [NodeCPU] cannot list them and stay comparable.
type nodeRegistration struct {
	NodeRegisterRequest
	Node struct {
		Node
		NodeResources struct {
			NodeResources
			CPU cpuWithCores `codec:"Cpu"`
		}
	}
}

type cpuWithCores struct {
	NodeCPU
	Cores      uint16   `codec:"TotalCpuCores"`
	Reservable []uint16 `codec:"ReservableCpuCores"`
}

// withCores describes the CPU as one core, the only count that divides any number of MHz.
func (r *NodeRegisterRequest) withCores() nodeRegistration {
	sent := nodeRegistration{NodeRegisterRequest: *r}
	sent.Node.Node = r.Node
	sent.Node.NodeResources.NodeResources = r.Node.NodeResources
	if cpu := r.Node.NodeResources.CPU; cpu.Shares > 0 {
		sent.Node.NodeResources.CPU = cpuWithCores{NodeCPU: cpu, Cores: 1, Reservable: []uint16{0}}
	}
	return sent
}
