package inject

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// It fails when the agent gains a package, or a kind of file, that source.go does not embed.
func TestPrivateCopyIsWhole(t *testing.T) {
	t.Setenv("GOWORK", "off")
	const format = `{{if not .Standard}}{{$p := .ImportPath}}{{range .GoFiles}}{{$p}}/{{.}} {{end}}{{range .SFiles}}{{$p}}/{{.}} {{end}}` +
		`{{range .HFiles}}{{$p}}/{{.}} {{end}}{{end}}`
	list := func(dir, arch string) []string {
		cmd := exec.Command("go", "list", "-deps", "-f", format, "./agent/web")
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOOS=linux", "GOARCH="+arch), t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(string(out))
	}
	var archive bytes.Buffer
	if err := WriteArchive(&archive, "go", t.Output()); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := unpack(archive.Bytes(), dir); err != nil {
		t.Fatal(err)
	}
	public := strings.NewReplacer(privateModule+thirdPartyDir+"/", "", privateModule, publicModule)
	for _, arch := range architectures {
		copied := map[string]bool{publicModule + "/source.go": true}
		for _, file := range list(dir, arch) {
			copied[public.Replace(file)] = true
		}
		for _, file := range list(filepath.Join("..", ".."), arch) {
			if !copied[file] {
				t.Errorf("%s: the copy lacks %s", arch, file)
			}
		}
	}
}

func TestBuildingTheCommandFetchesTheAgentsModules(t *testing.T) {
	modules := func(pkg string) []string {
		cmd := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", publicModule+pkg)
		cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=linux"), t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(string(out))
	}
	fetched := modules("/cmd/contrail")
	for _, m := range modules("/agent/web") {
		if !slices.Contains(fetched, m) {
			t.Errorf("the first contrail run would download %s; import it in private.go", m)
		}
	}
}

func TestCache(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	b, fills := &Build{temp: t.TempDir()}, 0
	get := func(key string) string {
		dir, err := b.cached("agent", []byte(key), func(dir string) error {
			fills++
			return os.WriteFile(filepath.Join(dir, "go.mod"), nil, 0o600)
		})
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	used, unused := get("used"), get("unused")
	for _, dir := range []string{used, unused} {
		if err := os.Chtimes(dir, time.Time{}, time.Now().Add(-2*unusedAge)); err != nil {
			t.Fatal(err)
		}
	}
	get("used")
	get("new")
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(used), "*")); get("used") != used || fills != 3 || len(left) != 2 {
		t.Errorf("%d fills left %q, want 3 and the two in use", fills, left)
	}

	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	if dir := get("used"); !within(b.temp, dir) {
		t.Errorf("without a home the copy is in %s", dir)
	}
}
