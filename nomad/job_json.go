package nomad

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// JSON cannot be turned into what the RPC port takes, since it does not tell bytes or times from strings.
// So a job that was decoded from JSON with fields that [Job] lacks is marked, and cannot be registered.

var errLostToJSON = errors.New("the job is from an event or from the HTTP API's JSON, and lacks some of its fields; " +
	"read it with Client.Job, or register that JSON over HTTP")

// dropped notes that JSON had a field. The types below put one under each name that the HTTP API has, and
// this package lacks. An UnmarshalJSON on Job could see them all, but would hide the fields of a type that embeds Job.
type dropped struct{ seen bool }

func (d *dropped) UnmarshalJSON([]byte) error {
	d.seen = true
	return nil
}

type jobJSON struct {
	Affinities, AllAtOnce, Constraints, ConsulNamespace, ConsulToken, Migrate, Multiregion, NodePool, ParameterizedJob,
	Payload, Periodic, Reschedule, Spreads, UI, Update, VaultNamespace, VaultToken dropped `json:",omitzero"`
}

type groupJSON struct {
	Affinities, Constraints, Consul, Disconnect, EphemeralDisk, MaxClientDisconnect, MaxRunDuration, Migrate, Networks,
	PreventRescheduleOnLost, ReschedulePolicy, RestartPolicy, Scaling, Services, ShutdownDelay, Spreads, StopAfterClientDisconnect, Volumes dropped `json:",omitzero"`
}

type taskJSON struct {
	Actions, Affinities, Artifacts, CSIPluginConfig, Constraints, Consul, DispatchPayload, Identities, Identity, KillSignal,
	KillTimeout, Kind, Leader, Lifecycle, RestartPolicy, ScalingPolicies, Schedule, Secrets, Services, ShutdownDelay, Templates,
	User, Vault, VolumeMounts dropped `json:",omitzero"`
}

type resourcesJSON struct {
	Cores, Devices, DiskMB, IOPS, MemoryMaxMB, NUMA, Networks, SecretsMB dropped `json:",omitzero"`
}

type logConfigJSON struct {
	Disabled, Enabled dropped `json:",omitzero"`
}

func (j *Job) lostToJSON() bool {
	return j.jobJSON != jobJSON{} || slices.ContainsFunc(j.TaskGroups, func(g TaskGroup) bool {
		return g.groupJSON != groupJSON{} || slices.ContainsFunc(g.Tasks, func(t Task) bool {
			return t.taskJSON != taskJSON{} || t.LogConfig.logConfigJSON != logConfigJSON{} ||
				t.Resources != nil && t.Resources.resourcesJSON != resourcesJSON{}
		})
	})
}

// lostUnknown stands for the unknown fields of an event's job. It is an empty msgpack map.
const lostUnknown = "\x80"

// markIfIncomplete marks an event's job in Unknown alone, so that its parts equal those of a job that was read.
func (j *Job) markIfIncomplete(text json.RawMessage) {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if j == nil || !j.lostToJSON() && strict.Decode(new(Job)) == nil {
		return
	}
	j.Unknown = UnknownFields(lostUnknown)
	j.unmark()
}

func (j *Job) unmark() {
	j.jobJSON = jobJSON{}
	for i := range j.TaskGroups {
		g := &j.TaskGroups[i]
		g.groupJSON = groupJSON{}
		for i := range g.Tasks {
			t := &g.Tasks[i]
			t.taskJSON, t.LogConfig.logConfigJSON = taskJSON{}, logConfigJSON{}
			if t.Resources != nil {
				t.Resources.resourcesJSON = resourcesJSON{}
			}
		}
	}
}
