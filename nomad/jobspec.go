package nomad

import "time"

// Job is the specification of a job and, once it is registered, its state.
//
// The defaults of a job file are applied by Nomad's HTTP layer, so over RPC a job
// must itself set its Name, Type, Priority and Datacenters, and each task's LogConfig.
type Job struct {
	ID          string
	Name        string
	Region      string
	Namespace   string
	Type        string // service, batch, system or sysbatch
	Priority    int    // 1 to 100; a job file's default is 50
	Datacenters []string
	Meta        map[string]string
	TaskGroups  []TaskGroup
	Stop        bool

	// The server sets the rest.
	ParentID       string
	Status         string // pending, running or dead
	Version        uint64
	Stable         bool
	SubmitTime     int64 // Unix nanoseconds
	CreateIndex    uint64
	ModifyIndex    uint64
	JobModifyIndex uint64 // moves only when the specification does

	// Unknown holds the fields that the server sent and these types lack, at every depth.
	// They are sent back with the job. Set it to nil to drop them all.
	Unknown UnknownFields `codec:"-" json:",omitempty" keep:"unknown"`

	jobJSON `codec:"-"`
}

// TaskGroup is a set of tasks that are placed together, Count times.
type TaskGroup struct {
	Name   string
	Count  int
	Meta   map[string]string
	Update *UpdateStrategy // with one, each version of the job gets a [Deployment]
	Tasks  []Task

	groupJSON `codec:"-"`
}

// UpdateStrategy says how a task group moves to a new version of its job.
type UpdateStrategy struct {
	MaxParallel      int
	Canary           int
	AutoRevert       bool
	AutoPromote      bool
	HealthCheck      string // checks, task_states or manual
	MinHealthyTime   time.Duration
	HealthyDeadline  time.Duration
	ProgressDeadline time.Duration
	Stagger          time.Duration
}

// Task is one program of a task group.
type Task struct {
	Name      string
	Driver    string
	Config    map[string]any // each driver defines its own keys and their types
	Env       map[string]string
	Meta      map[string]string
	Resources *Resources // nil for the server's default
	LogConfig LogConfig

	taskJSON `codec:"-"`
}

// Resources is what a task reserves.
type Resources struct {
	CPU      int // MHz
	MemoryMB int

	resourcesJSON `codec:"-"`
}

// LogConfig bounds a task's logs. Both fields must be at least 1.
type LogConfig struct {
	MaxFiles      int
	MaxFileSizeMB int

	logConfigJSON `codec:"-"`
}
