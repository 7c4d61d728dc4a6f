package nomad

import "fmt"

type taskID struct{ group, name string }

// checkUnknown refuses an edit that may be a rename, a move or a copy, which would lose fields.
// It cannot guess, since a replacement looks the same and must not inherit them.
func (j *Job) checkUnknown() error {
	if len(j.Unknown) == 0 {
		return nil
	}
	read, err := j.Unknown.decode()
	if err != nil {
		return err
	}
	groups, tasks := map[string]bool{}, map[taskID]bool{}
	owners := map[*Resources]taskID{} // a copy of a task shares this pointer with it
	for _, g := range j.TaskGroups {
		groups[g.Name] = true
		for _, t := range g.Tasks {
			tasks[taskID{g.Name, t.Name}] = true
			if t.Resources != nil && read.group(g.Name).task(t.Name) != nil {
				owners[t.Resources] = taskID{g.Name, t.Name}
			}
		}
	}
	goneGroup := find(read.TaskGroups, func(g unknownGroup) bool { return !groups[g.Name] })
	var goneTasks []taskID
	for _, g := range read.TaskGroups {
		for _, t := range g.Tasks {
			if id := (taskID{g.Name, t.Name}); !tasks[id] {
				goneTasks = append(goneTasks, id)
			}
		}
	}

	for _, g := range j.TaskGroups {
		was := read.group(g.Name)
		if was == nil && goneGroup != nil {
			return unclearGroup(g.Name, goneGroup.Name)
		}
		markedNew := was != nil && len(was.Tasks) == 0
		for _, t := range g.Tasks {
			gone := find(goneTasks, func(id taskID) bool { return id.group == g.Name || id.name == t.Name })
			switch owner, copied := owners[t.Resources]; {
			case markedNew || was.task(t.Name) != nil:
			case copied && was == nil:
				return unclearGroup(g.Name, owner.group)
			case copied:
				return unclearTask(taskID{g.Name, t.Name}, owner)
			case gone != nil && was == nil:
				return unclearGroup(g.Name, gone.group)
			case gone != nil:
				return unclearTask(taskID{g.Name, t.Name}, *gone)
			}
		}
	}
	return nil
}

func unclearGroup(name, from string) error {
	return fmt.Errorf(`group %[1]q was not read with the job, and may come from %[2]q: call Job.InheritGroup(%[1]q, %[2]q) `+
		`to give it fields such as that group's networks, or Job.InheritGroup(%[1]q, "") if it is new`, name, from)
}

func unclearTask(task, from taskID) error {
	return fmt.Errorf(`task %[2]q of group %[1]q was not read with the job, and may come from %[4]q of %[3]q: call Job.InheritTask(%[1]q, %[2]q, %[3]q, %[4]q) `+
		`to give it fields such as that task's templates, or Job.InheritTask(%[1]q, %[2]q, "", "") if it is new`, task.group, task.name, from.group, from.name)
}
