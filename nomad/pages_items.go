package nomad

import "slices"

// listItem is what tokens are made of.
type listItem struct {
	namespace, id string
	createIndex   uint64
}

func (it listItem) key() [2]string { return [2]string{it.namespace, it.id} }

// itemList is a reply that is one page of a list.
type itemList interface {
	firstItem() (_ listItem, ok bool)
	deleteItems(func(listItem) bool)
}

type pageReply[Reply any] interface {
	*Reply
	itemList
}

type listed interface{ item() listItem }

func firstOf[T listed](items []T) (listItem, bool) {
	if len(items) == 0 {
		return listItem{}, false
	}
	return items[0].item(), true
}

func deleteFrom[T listed](items *[]T, unwanted func(listItem) bool) {
	*items = slices.DeleteFunc(*items, func(v T) bool { return unwanted(v.item()) })
}

func (v JobStub) item() listItem         { return listItem{v.Namespace, v.ID, v.CreateIndex} }
func (v Allocation) item() listItem      { return listItem{v.Namespace, v.ID, v.CreateIndex} }
func (v Evaluation) item() listItem      { return listItem{v.Namespace, v.ID, v.CreateIndex} }
func (v Deployment) item() listItem      { return listItem{v.Namespace, v.ID, v.CreateIndex} }
func (v NodeStub) item() listItem        { return listItem{"", v.ID, v.CreateIndex} }
func (v Variable) item() listItem        { return listItem{v.Namespace, v.Path, v.CreateIndex} }
func (v ServiceInstance) item() listItem { return listItem{v.Namespace, v.ID, v.CreateIndex} }

func (r *JobListReply) firstItem() (listItem, bool)        { return firstOf(r.Jobs) }
func (r *AllocationListReply) firstItem() (listItem, bool) { return firstOf(r.Allocations) }
func (r *EvaluationListReply) firstItem() (listItem, bool) { return firstOf(r.Evaluations) }
func (r *DeploymentListReply) firstItem() (listItem, bool) { return firstOf(r.Deployments) }
func (r *NodeListReply) firstItem() (listItem, bool)       { return firstOf(r.Nodes) }
func (r *VariableListReply) firstItem() (listItem, bool)   { return firstOf(r.Variables) }
func (r *ServiceReply) firstItem() (listItem, bool)        { return firstOf(r.Instances) }

func (r *JobListReply) deleteItems(f func(listItem) bool)        { deleteFrom(&r.Jobs, f) }
func (r *AllocationListReply) deleteItems(f func(listItem) bool) { deleteFrom(&r.Allocations, f) }
func (r *EvaluationListReply) deleteItems(f func(listItem) bool) { deleteFrom(&r.Evaluations, f) }
func (r *DeploymentListReply) deleteItems(f func(listItem) bool) { deleteFrom(&r.Deployments, f) }
func (r *NodeListReply) deleteItems(f func(listItem) bool)       { deleteFrom(&r.Nodes, f) }
func (r *VariableListReply) deleteItems(f func(listItem) bool)   { deleteFrom(&r.Variables, f) }
func (r *ServiceReply) deleteItems(f func(listItem) bool)        { deleteFrom(&r.Instances, f) }
