package interop_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	nomadapi "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/nomad"
)

// A field that decoding leaves no trace of would be dropped from a job that is then registered.
func TestNoFieldOfAJobIsLostToJSONUnnoticed(t *testing.T) {
	setByServer := []string{"StatusDescription", "Dispatched", "DispatchIdempotencyToken", "NomadTokenID", "VersionTag"}
	for theirs, ours := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[nomadapi.Job]():            reflect.TypeFor[nomad.Job](),
		reflect.TypeFor[nomadapi.TaskGroup]():      reflect.TypeFor[nomad.TaskGroup](),
		reflect.TypeFor[nomadapi.UpdateStrategy](): reflect.TypeFor[nomad.UpdateStrategy](),
		reflect.TypeFor[nomadapi.Task]():           reflect.TypeFor[nomad.Task](),
		reflect.TypeFor[nomadapi.Resources]():      reflect.TypeFor[nomad.Resources](),
		reflect.TypeFor[nomadapi.LogConfig]():      reflect.TypeFor[nomad.LogConfig](),
	} {
		for field := range theirs.Fields() {
			if !field.IsExported() || slices.Contains(setByServer, field.Name) {
				continue
			}
			strict := json.NewDecoder(strings.NewReader(fmt.Sprintf(`{%q: null}`, field.Name)))
			strict.DisallowUnknownFields()
			assert.NoError(t, strict.Decode(reflect.New(ours).Interface()), "add it to nomad/job_json.go, for %v", ours)
		}
	}
}
