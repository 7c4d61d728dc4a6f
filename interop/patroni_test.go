package interop_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/child"
)

// Patroni looks at Consul every 2 s, not 10, so that it meets each fault. Its retries outlast the longest.
const patroniConfig = `scope: %[1]q
name: only
restapi: {listen: %[2]q, connect_address: %[2]q}
consul: {url: %[3]q}
bootstrap:
  dcs: {loop_wait: 2, retry_timeout: 25, ttl: 60}
  initdb: [no-sync]
  pg_hba: [host all all 127.0.0.1/32 md5]
postgresql:
  listen: %[4]q
  connect_address: %[4]q
  bin_dir: %[5]q
  data_dir: %[6]s/data
  pgpass: %[6]s/pgpass
  parameters: {unix_socket_directories: %[6]q}
  authentication:
    superuser: {username: postgres, password: for-a-test}
    replication: {username: replicator, password: for-a-test}
`

// Patroni is right if its PostgreSQL stays the primary throughout.
func runPatroni(t *testing.T, w *worker) func() verdict {
	binDir, err := exec.CommandContext(t.Context(), binary(t, "pg_config"), "--bindir").Output()
	require.NoError(t, err)
	dir, api := shortTempDir(t), freeAddress(t)
	config := fmt.Sprintf(patroniConfig, strings.ReplaceAll(w.key, "/", "-"), api, w.address, freeAddress(t), strings.TrimSpace(string(binDir)), dir)

	command := []string{binary(t, "patroni"), writeFile(t, dir, "patroni.yml", config)}
	if os.Getuid() == 0 { // PostgreSQL does not run as root
		const nobody = 65534
		require.NoError(t, os.Chown(dir, nobody, nobody))
		drop := []string{binary(t, "setpriv"), fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "--pdeathsig=TERM"}
		command = append(drop, command...)
	}
	patroni := child.ForTest(t, nil, "env", append([]string{"--chdir=" + dir}, command...)...)
	t.Cleanup(func() { patroni.Stop(time.Minute) }) // so that it ends PostgreSQL

	isPrimary := func() bool {
		_, err := route{address: "http://" + api}.send(w.ctx, request{path: "/primary"})
		return err == nil
	}
	return func() verdict {
		if !w.await(func() bool { return strings.Contains(patroni.Output(), "the leader with the lock") && isPrimary() }) {
			return failed.because("it never became the primary")
		}
		w.ready()
		w.await(func() bool { return isClosed(w.settled) })
		if strings.Contains(strings.ToLower(patroni.Output()), "demot") || !isPrimary() {
			return failed.because("PostgreSQL was demoted")
		}
		return verdict{}
	}
}
