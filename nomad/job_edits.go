package nomad

import "fmt"

// checkUnknown refuses a job that would lose fields. A group or a task that was not read with it may be a renamed
// one, a copy or a new one. These look the same, and only the first two should inherit fields.
func (j *Job) checkUnknown() error {
	if j.lostToJSON() {
		return errLostToJSON
	}
	if len(j.Unknown) == 0 {
		return nil
	}
	read, err := j.Unknown.decode()
	if err != nil || len(read.TaskGroups) == 0 {
		return err
	}
	for _, g := range j.TaskGroups {
		was := read.group(g.Name)
		if was == nil {
			return fmt.Errorf(`group %[1]q was not read with the job: call Job.InheritGroup(%[1]q, from) to give it fields such as `+
				`the networks of the group that it comes from, or Job.InheritGroup(%[1]q, "") if it is new`, g.Name)
		}
		for _, t := range g.Tasks {
			if markedNew := len(was.Tasks) == 0; !markedNew && was.task(t.Name) == nil {
				return fmt.Errorf(`task %[2]q of group %[1]q was not read with the job: call Job.InheritTask(%[1]q, %[2]q, fromGroup, from) to give it `+
					`fields such as the templates of the task that it comes from, or Job.InheritTask(%[1]q, %[2]q, "", "") if it is new`, g.Name, t.Name)
			}
		}
	}
	return nil
}
