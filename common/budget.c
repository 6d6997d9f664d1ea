#include "common/budget.h"

#include <stdlib.h>
#include <string.h>

// It lasts while it has any claim.
struct holding {
    struct holding *next;
    struct budget *budget;
    size_t amount;
    char key[];
};

bool budget_fits(size_t share, size_t own, size_t others) {
    return own <= share && 2 * own + others <= BUDGET_SHARES * share;
}

static struct holding *find(const struct budget *budget, const char *key) {
    struct holding *holding = budget->holdings;
    while (holding && strcmp(holding->key, key) != 0)
        holding = holding->next;
    return holding;
}

size_t budget_held_by(const struct budget *budget, const char *key) {
    const struct holding *holding = find(budget, key);
    return holding ? holding->amount : 0;
}

bool budget_has_room(const struct budget *budget, const char *key, size_t more) {
    size_t own = budget_held_by(budget, key);
    return more <= budget->share && budget_fits(budget->share, own + more, budget->used - own);
}

static struct holding *add_holding(struct budget *budget, const char *key) {
    struct holding *holding = calloc(1, sizeof *holding + strlen(key) + 1);
    if (!holding)
        abort();
    memcpy(holding->key, key, strlen(key) + 1);
    holding->budget = budget;
    holding->next = budget->holdings;
    return budget->holdings = holding;
}

void budget_charge(struct budget *budget, const char *key, struct claim *claim, size_t amount) {
    claim_release(claim);
    if (!amount)
        return;
    struct holding *holding = find(budget, key);
    *claim = (struct claim){ holding ? holding : add_holding(budget, key), amount };
    claim->holding->amount += amount;
    budget->used += amount;
}

bool budget_claim(struct budget *budget, const char *key, struct claim *claim, size_t amount) {
    claim_release(claim);
    if (amount && !budget_has_room(budget, key, amount))
        return false;
    budget_charge(budget, key, claim, amount);
    return true;
}

void claim_release(struct claim *claim) {
    struct holding *holding = claim->holding;
    if (!holding)
        return;
    holding->amount -= claim->amount;
    holding->budget->used -= claim->amount;
    *claim = (struct claim){ 0 };
    if (holding->amount)
        return;
    struct holding **at = &holding->budget->holdings;
    while (*at != holding)
        at = &(*at)->next;
    *at = holding->next;
    free(holding);
}

size_t claim_total(const struct claim *claim) {
    return claim->holding ? claim->holding->amount : 0;
}
