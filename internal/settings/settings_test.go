package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text string) Settings {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	s.given = nil
	return *s
}

func TestEveryKey(t *testing.T) {
	dir, _ := filepath.Abs("my traces")
	home, _ := os.UserHomeDir()
	got := parse(t, `dir="my traces",mode=stream,include=main.*,include=net/http.(*conn).serve,exclude='a, b',budget=0.5%
		buffer_size=16k buffer_max=10 func_duration_threshold_us=2.5 args=f trigger=main.type:x:1.5s ring_dir=~/shm
		max_disk=2G signal=sigusr2 listen=6061 token=S3cret=word clock=monotonic`)
	want := Settings{
		On: true, Dir: dir, Stream: true, Include: []string{"main.*", "net/http.(*conn).serve"}, Exclude: []string{"a, b"}, Budget: 0.005,
		BufferSize: 16 << 10, BufferMax: 10, Threshold: 2500, Args: []string{"f"}, Triggers: []Trigger{{"main.type:x", 1500 * time.Millisecond}},
		RingDir: filepath.Join(home, "shm"), MaxDisk: 2 << 30, Signal: "USR2", Listen: ":6061", Token: "S3cret=word", Monotonic: true,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSpellingsOfOneSetting(t *testing.T) {
	t.Setenv("STATE", "/var/lib/shop")
	for _, same := range [][]string{
		{"dir=/var/lib/shop/traces", "dir=$STATE/traces", "dir='${STATE}/traces'"},
		{"on", "1", "TRUE", " On\r\n", `"on"`, "'on'", "on,", "mode=ring", "budget=2%", "Budget = 2 %", "max_disk=1GiB", "\ufeffon", "\ufeff'on'\r\n", "“on”"},
		{"dir='my traces'", "\ufeffdir='my traces'\r\n", "dir=“my traces”", "dir=‘my traces’", `"dir='my traces'"`},
		{"dir=traces", "dir=“traces”", "dir=traces\r", "dir=traces\u00a0", "dir=./traces/"},
		{"off", "0", "False", "", "  ", `""`},
		{"buffer_size=65536", "buffer_size=64k", "BUFFER_SIZE=64KiB", "buffer-size=64kB", "buffer_size='64 KiB'", "buffer_size = 64 K", "buffer_size=0.0625M"},
		{"mode=stream,budget=off", "mode=STREAM budget=OFF", `"mode=stream, budget=off"`, "on\tmode=\"stream\"\r\nbudget='off',,", "mode=ring,mode=stream,budget=off"},
		{"trigger=f:250ms", "trigger=f:0.25S", `trigger="f: 250 ms"`, "trigger=f:250 ms"},
	} {
		for _, text := range same[1:] {
			if got, want := parse(t, text), parse(t, same[0]); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %+v, and %q gives %+v", text, got, same[0], want)
			}
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"yes please":                       `"yes" is not on, off or key=value`,
		"on off":                           "both on and off",
		"mode=fast":                        "mode=fast: want ring or stream",
		"bufer_size=1":                     "bufer_size=1: unknown key; want one of dir, mode",
		"dir= mode=ring":                   `dir="": want a folder`,
		"dir=/my traces":                   "quote a value that holds a comma or a space",
		"include=a,b":                      "repeat a key",
		"dir=/x;mode=stream":               "not semicolons",
		"dir=/x; mode=stream":              "not semicolons",
		"dir=/x;":                          "not semicolons",
		"dir=$NOT_SET/x":                   "a variable that is set",
		"dir='/x":                          "closing quote",
		"budget=2":                         "with its sign",
		"budget=0,5%":                      "budget=0: want a percentage",
		"budget=NaN%":                      "want a percentage",
		"buffer_size=12":                   "from 256 bytes",
		"buffer_size=-1k":                  "from 256 bytes",
		"buffer_max=1":                     "from 2 to 65536",
		"buffer_size=64M,buffer_max=65536": "at most 16GiB",
		"func_duration_threshold_us=5ms":   "microseconds",
		"trigger=main.f":                   "PATTERN:DURATION",
		"trigger=main.f:250":               "PATTERN:DURATION",
		"signal=TERM":                      "USR1 or USR2",
		"listen=localhost":                 "a port",
		"token=short":                      "token=(hidden)",
		strings.Repeat("on,", 30_000):      "the limit is 65536",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

// Errors go to the service's log.
func TestErrorsHideTheToken(t *testing.T) {
	for _, text := range []string{
		"token=s3cret", "token='s3cret-s3cret", "tokn=s3cret-s3cret", "listen=:1;token=s3cret-s3cret", "CONTRAIL=Token=s3cret-s3cret",
		"token=12345678 s3cret", "token:s3cret-s3cret", "mode='ring,token=s3cret-s3cret'",
	} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// What String returns goes into every trace: it must hold no token, and mean the same.
func FuzzParse(f *testing.F) {
	f.Add(`dir="a b",token=0123456789,trigger=f:1s include='x"y' buffer_size=64 k`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			return
		}
		want := *s
		want.On, want.given = true, nil
		if got := parse(t, s.Encode()); !reflect.DeepEqual(got, want) {
			t.Errorf("%q is encoded as %q, which gives %+v", text, s.Encode(), got)
		}
		want.Token = ""
		if got := parse(t, s.String()); !reflect.DeepEqual(got, want) {
			t.Errorf("%q prints as %q, which gives %+v", text, s, got)
		}
	})
}
