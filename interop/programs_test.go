package interop_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// The programs send no token, and so rely on their agent's default one.
// They are heavy enough to make other tests late, so the test is not parallel with those.
func TestProgramsThroughTheProxy(t *testing.T) {
	onlyInFull(t)
	for _, name := range []string{"consul", "prometheus", "consul-template", "patroni", "pg_config"} {
		binary(t, name)
	}
	results, jobs := newTable(t, []way{byPlain, byProxy}), []job{
		{"consul lock", runConsulLock},
		watchJob("consul watch", runConsulWatch),
		watchJob("consul-template", runConsulTemplate),
		watchJob("Prometheus", runPrometheus),
		{"Patroni", runPatroni},
	}

	for _, incident := range []incident{noFault, agentRestart, agentOutage, election} {
		t.Run(incident.name, func(t *testing.T) {
			t.Parallel()
			results.compare(t, incident.name, newScenario(t, localcluster.Config{Product: localcluster.Consul, ACL: true}, incident), jobs)
		})
	}
}

func (w *worker) start(t *testing.T, name string, args ...string) child.Program {
	return child.ForTest(t, []string{"CONSUL_HTTP_ADDR=" + w.address, "HOME=" + t.TempDir()}, binary(t, name), args...)
}

// await reports whether done became true before the job had to end.
func (w *worker) await(done func() bool) bool {
	for !done() {
		if !w.pause(100 * time.Millisecond) {
			return false
		}
	}
	return true
}

// The command ends when it learns of a loss.
func runConsulLock(t *testing.T, w *worker) func() verdict {
	lock, server := w.start(t, "consul", "lock", "-name="+w.key, w.key, "echo holding; exec sleep 300"), w.consul(t, w.spare.URL, plain)
	t.Cleanup(func() { lock.Stop(catchUp) }) // so that it ends its child
	return func() verdict {
		if !w.await(func() bool { return strings.Contains(lock.Output(), "holding") }) {
			return failed.because("it never held the lock")
		}
		w.ready()
		// It destroys its session as it ends, so the session cannot show that it gave up for nothing.
		judged := w.judgeBelief(server, lock.Exited())
		if judged.grade == right && lock.Status() != "" {
			return failed.because("it ended: %s", lock.Output())
		}
		return judged
	}
}

var watchedValue = regexp.MustCompile(`(?m)"Value":"([^"]*)"|^null$`)

func runConsulWatch(t *testing.T, w *worker) reader {
	watch := w.start(t, "consul", "watch", "-type=key", "-key="+watchedKey, "cat")
	return func(uint64) (string, uint64, error) {
		values := watchedValue.FindAllStringSubmatch(watch.Output(), -1)
		if len(values) == 0 {
			return "", 0, nil
		}
		version, err := base64.StdEncoding.DecodeString(values[len(values)-1][1])
		return string(version), 0, err
	}
}

func runConsulTemplate(t *testing.T, w *worker) reader {
	dir := t.TempDir()
	template, rendered := writeFile(t, dir, "template", `{{range service "web"}}{{index .Tags 0}}{{end}}`), filepath.Join(dir, "rendered")
	w.start(t, "consul-template", "-template="+template+":"+rendered)
	return func(uint64) (string, uint64, error) {
		version, err := os.ReadFile(rendered)
		return string(version), 0, err
	}
}

var targetsTag = regexp.MustCompile(`"__meta_consul_tags":",(\d+),"`)

// Its targets are dropped, so they are listed and never scraped. By default it would pause for 30 s between polls.
func runPrometheus(t *testing.T, w *worker) reader {
	dir, web := t.TempDir(), freeAddress(t)
	config := writeFile(t, dir, "config.yml", fmt.Sprintf(`scrape_configs:
  - job_name: web
    consul_sd_configs: [{server: %q, services: [web], refresh_interval: 1s}]
    relabel_configs: [{action: drop, source_labels: [__address__]}]
`, strings.TrimPrefix(w.address, "http://")))
	w.start(t, "prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+web)
	return func(uint64) (string, uint64, error) {
		targets, err := route{address: "http://" + web}.send(w.ctx, request{path: "/api/v1/targets"})
		if tag := targetsTag.FindStringSubmatch(targets.body); tag != nil {
			return tag[1], 0, nil
		}
		return "", 0, err
	}
}
