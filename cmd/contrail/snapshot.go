package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/folder"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/salvage"
)

func snapshotCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "snapshot DIR",
		Short: "Write a trace from each ring in a folder, of a live process or a dead one",
		Long: `Snapshot writes a .xray and a .map file into DIR for each process that records
there or died while it did, and prints the traces' paths. It reads their memory
directly, so it needs no signal, port or binary, and a live process does not
notice. The ring of a dead process is freed once it is saved.

Run it as the service's user or as root, where the service's ring_dir is visible.`,
		Example: `  contrail snapshot /var/lib/shop/traces
  kubectl exec shop-0 -- contrail snapshot /traces/shop`,
		Args: needs("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			pointers, err := salvage.Pointers(dir)
			if err != nil {
				return err
			}
			if pointers = append(pointers, salvage.Strays(dir)...); len(pointers) == 0 {
				if logs, _ := fs.Glob(os.DirFS(dir), "*"+folder.LogSuffix); len(logs) > 0 {
					warn(cmd, "no process records in %s, and no ring is left to save; it holds %s", dir, display.Plural(len(logs), "trace"))
					return nil
				}
				return fmt.Errorf("%s names no ring (no *%s file): is it the dir of a process that runs with CONTRAIL set?", dir, ring.Suffix)
			}
			failed := 0
			for _, pointer := range pointers {
				path, err := saveRing(pointer, dir)
				if path != "" {
					fmt.Fprintln(cmd.OutOrStdout(), display.Safe(path))
				}
				if err != nil {
					warn(cmd, "%v", err)
					failed++
				}
			}
			if failed > 0 {
				return fmt.Errorf("%d of %s could not be saved", failed, display.Plural(len(pointers), "ring"))
			}
			return nil
		},
	}
}

// saveRing returns the path of the trace, or "" if it wrote none.
func saveRing(pointer, dir string) (string, error) {
	r, err := salvage.Open(pointer, true)
	if errors.Is(err, fs.ErrNotExist) {
		if _, statErr := os.Lstat(pointer); statErr != nil {
			return "", nil // its process has just ended, and written its own trace
		}
		return "", fmt.Errorf("%w; the ring is in another container, or a reboot took it", err)
	}
	if err != nil {
		return "", err
	}
	defer r.Close()
	return r.Save(dir, folder.Open)
}
