package nomad

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/punctual/punctual/query"
)

// Pages yields the pages of a list, such as [Client.Jobs] or [Client.Service], from the first on.
// Unless it ends with an error, each item that exists throughout is in exactly one page.
// Pages are read one after another, so they are no snapshot. Only the first read blocks.
//
// If a server does not go on from the item that its last page named, Pages reads the whole list
// in one reply, and yields the items that have not come yet as a last page, which may exceed PerPage.
func Pages[Req, Reply any, PReq pageRequest[Req], PReply pageReply[Reply]](ctx context.Context, list func(context.Context, Req) (*Reply, error), req Req) iter.Seq2[*Reply, error] {
	return func(yield func(*Reply, error) bool) {
		req := req
		options, perPage, token := PReq(&req).paging()
		if *token != "" {
			yield(nil, errors.New("nomad: Pages starts at the first page; leave NextToken empty"))
			return
		}
		seen := map[[2]string]bool{}
		for {
			page, err := list(ctx, req)
			if *token != "" && (errors.Is(err, errPageOrder) || err == nil && !startsAt(PReply(page), *token, seen)) {
				*perPage, *token = 0, ""
				if page, err = list(ctx, req); err == nil && nextToken(page) != "" {
					err = errors.New("nomad: the server's pages are out of order, and it does not give the list whole")
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			PReply(page).deleteItems(func(it listItem) bool {
				repeated := seen[it.key()]
				seen[it.key()] = true
				return repeated
			})
			options.MinQueryIndex, *token = 0, nextToken(page)
			if !yield(page, nil) || *token == "" {
				return
			}
		}
	}
}

// startsAt reports whether page begins with the item that token names, and that item is new.
// Nothing else proves that the server has skipped none.
func startsAt(page itemList, token string, seen map[[2]string]bool) bool {
	it, ok := page.firstItem()
	return ok && !seen[it.key()] && slices.Contains([]string{it.id, it.namespace + "." + it.id, fmt.Sprint(it.createIndex, ".", it.id)}, token)
}

// errPageOrder comes from servers that compare tokens as text, though their lists are in another
// order: there "100.a" is before "99.b", and "web-2.a" before "web.b".
var errPageOrder = errors.New("the page does not go on from its NextToken")

// checkPage fails if reply goes back from the request's token, or may have skipped items after it.
func checkPage(req, reply any) error {
	paged, ok := req.(pager)
	if !ok {
		return nil
	}
	_, _, token := paged.paging()
	if *token == "" {
		return nil
	}
	from, byIndex := indexIn(*token)
	next, nextByIndex := indexIn(nextToken(reply))
	wrong := nextToken(reply) == *token || byIndex && nextByIndex && next < from

	switch reply.(type) {
	case *AllocationListReply, *EvaluationListReply, *DeploymentListReply:
		first, ok := reply.(itemList).firstItem()
		if !ok {
			first.createIndex = max(from, reply.(query.Reply).QueryMeta().Index)
		}
		// If the token's item is gone, text order skips those whose index has more digits.
		wrong = wrong || byIndex && (first.createIndex < from || digits(first.createIndex) > digits(from))
	case *JobListReply, *VariableListReply:
		first, ok := reply.(itemList).firstItem()
		namespace, _, dotted := strings.Cut(*token, ".")
		wrong = wrong || ok && dotted && first.namespace < namespace && strings.HasPrefix(namespace, first.namespace+"-")
	}
	if wrong {
		return fmt.Errorf("%w %q, as this server compares tokens as text; nomad.Pages gives every item", errPageOrder, *token)
	}
	return nil
}

// indexIn returns the index in a token that is made of a CreateIndex and a UUID.
func indexIn(token string) (uint64, bool) {
	text, id, _ := strings.Cut(token, ".")
	index, err := strconv.ParseUint(text, 10, 64)
	return index, err == nil && isUUID(id)
}

func digits(n uint64) int { return len(strconv.FormatUint(n, 10)) }

// nextToken returns the NextToken of a reply that embeds [ListMeta].
func nextToken(reply any) string {
	if list, ok := reply.(interface{ nextToken() string }); ok {
		return list.nextToken()
	}
	return ""
}

func (m *ListMeta) nextToken() string { return m.NextToken }

// pager is a request for a list that has pages.
type pager interface {
	paging() (_ *query.Options, perPage *int32, token *string)
}

type pageRequest[Req any] interface {
	*Req
	pager
}

func (r *ListRequest) paging() (*query.Options, *int32, *string) {
	return &r.Options, &r.PerPage, &r.NextToken
}

func (r *ServiceRequest) paging() (*query.Options, *int32, *string) {
	return &r.Options, &r.PerPage, &r.NextToken
}
