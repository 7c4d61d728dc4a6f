package nomad

import (
	"fmt"
	"slices"

	"github.com/punctual/punctual/internal/codec"
)

// UnknownFields is the part of a job that [Job] and the types inside it do not declare, such as
// constraints, networks, templates, and whatever later versions of Nomad add. Its bytes are
// private to this package. Copies of a job may share them, as they are never changed in place.
//
// When the job is sent, each group and task gets back the fields that were read under its name.
// For a name that was not read, because the group or task is new, renamed, copied or moved,
// call [Job.InheritGroup] or [Job.InheritTask].
type UnknownFields []byte

// String gives only the size.
func (u UnknownFields) String() string { return fmt.Sprintf("(%d bytes)", len(u)) }

// InheritGroup gives the group with that name, and its tasks, the unknown fields of the group from.
// With an empty from it gets none, which marks it as new.
func (j *Job) InheritGroup(name, from string) error {
	return j.editUnknown(func(u *unknownJob) error {
		var group unknownGroup
		if from != "" {
			source := u.group(from)
			if source == nil {
				return fmt.Errorf("nomad: the job was not read with a group %q", from)
			}
			group = *source
		}
		group.Name = name
		u.TaskGroups = append(slices.DeleteFunc(u.TaskGroups, func(g unknownGroup) bool { return g.Name == name }), group)
		return nil
	})
}

// InheritTask gives the task with that name in group the unknown fields of the task from in fromGroup.
// With an empty from it gets none, which marks it as new.
func (j *Job) InheritTask(group, name, fromGroup, from string) error {
	return j.editUnknown(func(u *unknownJob) error {
		task := unknownTask{Name: name}
		if from != "" {
			source := u.group(fromGroup).task(from)
			if source == nil {
				return fmt.Errorf("nomad: the job was not read with a task %q in a group %q", from, fromGroup)
			}
			task.Fields = source.Fields
		}
		g := u.group(group)
		if g == nil {
			return fmt.Errorf("nomad: the job was not read with a group %q; call Job.InheritGroup for it first", group)
		}
		g.Tasks = append(slices.DeleteFunc(g.Tasks, func(t unknownTask) bool { return t.Name == name }), task)
		return nil
	})
}

// unknownJob is [UnknownFields], taken apart by name.
type unknownJob struct {
	Fields     []byte `keep:"unknown"`
	TaskGroups []unknownGroup
}

type unknownGroup struct {
	Name   string
	Fields []byte `keep:"unknown"`
	Tasks  []unknownTask
}

type unknownTask struct {
	Name   string
	Fields []byte `keep:"unknown"`
}

func (u *unknownJob) group(name string) *unknownGroup {
	return find(u.TaskGroups, func(g unknownGroup) bool { return g.Name == name })
}

func (g *unknownGroup) task(name string) *unknownTask {
	if g == nil {
		return nil
	}
	return find(g.Tasks, func(t unknownTask) bool { return t.Name == name })
}

func find[T any](list []T, match func(T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return &list[i]
	}
	return nil
}

func (u UnknownFields) decode() (*unknownJob, error) {
	if string(u) == lostUnknown {
		return nil, errLostToJSON
	}
	var s codec.Scanner
	value, _, _ := s.Scan(u, len(u))
	job := new(unknownJob)
	if err := codec.Decode(value, job); err != nil {
		return nil, fmt.Errorf("the job's Unknown is not as it was read: %w", err)
	}
	return job, nil
}

func (j *Job) editUnknown(edit func(*unknownJob) error) error {
	if len(j.Unknown) == 0 {
		return nil
	}
	u, err := j.Unknown.decode()
	if err != nil {
		return fmt.Errorf("nomad: %w", err)
	}
	if len(u.TaskGroups) == 0 {
		return nil
	}
	if err := edit(u); err != nil {
		return err
	}
	edited, err := codec.Append(nil, u)
	if err == nil {
		j.Unknown = edited
	}
	return err
}
