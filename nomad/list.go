package nomad

import "github.com/punctual/punctual/query"

// ListRequest asks for a list of jobs, allocations, nodes, evaluations,
// deployments or variables. The zero value asks for all of them, at once.
type ListRequest struct {
	query.Options
	Scope

	// Prefix keeps the items whose ID or path starts with it.
	// A prefix of a UUID needs an even number of digits.
	Prefix string
	// Filter is an expression in Nomad's filter language, such as `Status == "running"`.
	Filter string
	// PerPage limits the number of items in a reply. Zero means no limit.
	// [Pages] reads all the pages; a watch ignores it, and follows the whole list.
	PerPage int32
	// NextToken continues from the page whose reply had it. Some versions of Nomad
	// then go back to an earlier item. That is an error, which [Pages] avoids.
	NextToken string
}

// ListMeta is the part that the replies to a [ListRequest] have in common.
type ListMeta struct {
	query.Meta

	// NextToken asks for the next page. It is empty on the last one.
	NextToken string
}
