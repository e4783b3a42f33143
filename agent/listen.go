package agent

import (
	"strings"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/settings"
)

// Guarded by life.
var (
	serve     func(*settings.Settings) (string, error) // from agent/web
	listening bool
)

// onListen is bridge.OnListen.
func onListen(f func(*settings.Settings) (string, error)) {
	life.Lock()
	defer life.Unlock()
	if serve = f; lastSettings != nil {
		listen(lastSettings)
	}
}

// listen serves the endpoints, if the settings ask for that. The caller holds life.
func listen(config *settings.Settings) {
	switch {
	case config.Listen == "" || listening:
	case serve != nil:
		listening = true
		if address, err := serve(config); err != nil {
			fail("listen=%s: %v", config.Listen, err)
		} else {
			say("listening on http://%s", address)
		}
	case !webLinked(): // if it is, it calls onListen when its turn to be initialised comes
		fail("listen=%s needs the import of github.com/contrail/contrail/agent/web, or a build by contrail build", config.Listen)
	}
}

func webLinked() bool {
	if goruntime.Verify() != nil {
		return true // no way to tell
	}
	pclntab, _ := goruntime.Table()
	table, err := functab.Parse(pclntab)
	for i := 0; err == nil && i < table.Len(); i++ {
		// contrail build links a copy, further down the same path.
		if rest, ours := strings.CutPrefix(table.Func(i).Symbol(), "github.com/contrail/contrail"); ours && strings.Contains(rest, "/agent/web.") {
			return true
		}
	}
	return err != nil
}
