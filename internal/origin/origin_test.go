package origin

import (
	"testing"

	"github.com/contrail/contrail/records"
)

func TestIsOwn(t *testing.T) {
	for _, c := range []struct {
		program, module, function string
		want                      bool
	}{
		{"shop", "", "main.run", true},
		{"shop", "", "net/http.(*conn).serve", false},
		{"shop", "example.com/shop", "example.com/shop.Map[...]", true},
		{"shop", "example.com/shop", "example.com/shop/tax.(*Office).Ask.func1", true},
		{"shop", "example.com/shop", "example.com/shopping.Add", false},
		{"shop", "example.com/shop.go", "example.com/shop%2ego.Open", true},
		{"shop", "shop", "shop.Open", true},
		{"tax.test", "", "example.com/tax_test.TestRate", true},
		{"tax.test", "", "main.main", false},
	} {
		if got := IsOwn(&records.Info{Program: c.program, Module: c.module}, c.function); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
