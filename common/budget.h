// A limit that keys share, so that no key can starve another.
//
// A key may hold at most `share`, and at most half of what the other keys leave of three shares.
// So two keys can each have a whole share, a third gets half of one, and some is always left.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { BUDGET_SHARES = 3 };

// Set `share`, and leave the rest zero. It outlives its claims.
struct budget {
    size_t share, used;
    struct holding *holdings;
};

// A part of one key's holding. All zeroes is nothing.
struct claim {
    struct holding *holding;
    size_t amount;
};

// The rule itself, for those who count for themselves. `own` includes what is asked for.
bool budget_fits(size_t share, size_t own, size_t others);

bool budget_has_room(const struct budget *budget, const char *key, size_t more);
size_t budget_held_by(const struct budget *budget, const char *key);

// Both release what `claim` held, and make it `amount` of the key's share. The first leaves it
// empty and returns false if there is no room. The second is for what cannot be refused.
bool budget_claim(struct budget *budget, const char *key, struct claim *claim, size_t amount);
void budget_charge(struct budget *budget, const char *key, struct claim *claim, size_t amount);

void claim_release(struct claim *claim);

// All that the claim's key holds of that budget.
size_t claim_total(const struct claim *claim);
