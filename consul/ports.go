package consul

// Port is one of the ports of a service that has several, which Consul allows from 1.22 on.
type Port struct {
	Name    string
	Port    int
	Default bool
}

// portOf returns a service's port. One that has several gives 0 over RPC, and marks one of them as the default.
func portOf(single int, several []Port) int {
	if single != 0 || len(several) == 0 {
		return single
	}
	for _, p := range several {
		if p.Default {
			return p.Port
		}
	}
	return several[0].Port
}

func (r *ServiceReply) withPorts() *ServiceReply {
	for i := range r.Instances {
		instance := &r.Instances[i]
		instance.ServicePort = portOf(instance.ServicePort, instance.ServicePorts)
	}
	return r
}

func (r *HealthReply) withPorts() *HealthReply {
	for i := range r.Instances {
		service := &r.Instances[i].Service
		service.Port = portOf(service.Port, service.Ports)
	}
	return r
}
