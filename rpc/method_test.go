package rpc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestADeclarationRefusesPartsThatCopiesWouldShare(t *testing.T) {
	type sharedOptions struct{ *query.Options }
	type sharedMeta struct{ *query.Meta }
	type nested struct{ sharedOptions }
	type sharedRequest struct{ *GetRequest }
	type behindInterface struct{ query.Request }

	assert.PanicsWithValue(t, "rpc: M: rpc_test.sharedOptions embeds *query.Options, which copies would share: embed the struct by value",
		func() { rpc.Query[sharedOptions, GetReply]("M") })
	assert.Panics(t, func() { rpc.Query[GetRequest, sharedMeta]("M") })
	assert.Panics(t, func() { rpc.Read[nested, GetReply]("M") })
	assert.Panics(t, func() { rpc.Write[sharedRequest, PutReply]("M") })
	assert.Panics(t, func() { rpc.Stream[behindInterface, PutReply]("M") })
	assert.Panics(t, func() { rpc.Read[GetRequest, GetReply]("") })

	type harmless struct {
		query.NoWait
		*PutReply
		Filter *query.Options
	}
	assert.NotPanics(t, func() { rpc.Write[harmless, bool]("M") })
}

func TestARequestWithoutTimeToBlockDoesNotCompile(t *testing.T) {
	for declaration, want := range map[string]string{
		`rpc.Write[struct{ query.NoWait }, bool]`:                 "",
		`rpc.Write[struct{}, bool]`:                               "TimeToBlock",
		`rpc.Read[struct{}, bool]`:                                "TimeToBlock",
		`rpc.Query[struct{ query.NoWait }, struct{ query.Meta }]`: "QueryOptions",
		`rpc.Query[struct{ query.Options }, bool]`:                "QueryMeta",
	} {
		file := filepath.Join(t.TempDir(), "declare.go")
		source := "package declare\nimport (" + strconv.Quote(module+"/query") + ";" + strconv.Quote(module+"/rpc") + ")\n" +
			"var _ query.Request\nvar _ = " + declaration + `("M")`
		require.NoError(t, os.WriteFile(file, []byte(source), 0o600))

		out, err := exec.CommandContext(t.Context(), "go", "build", file).CombinedOutput()

		assert.Equal(t, want == "", err == nil, "%s: %s", declaration, out)
		assert.Contains(t, string(out), want)
	}
}

const module = "github.com/punctual/punctual"
