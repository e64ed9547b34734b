#include "directory/cli/analyze/distinct.h"

#include <math.h>

/* What the empty registers add, by Ertl's estimator, which needs no table of corrections. */
static double empty_term(double share)
{
    double sum = share;
    for (int doublings = 0; doublings < 64; doublings++) {
        share *= share;
        sum += ldexp(share, doublings);
    }
    return sum;
}

double distinct_estimate(const struct distinct *distinct)
{
    const double registers = sizeof distinct->ranks;
    double sum = 0, empty = 0;
    for (unsigned i = 0; i < sizeof distinct->ranks; i++) {
        if (distinct->ranks[i])
            sum += ldexp(1, -distinct->ranks[i]);
        else
            empty++;
    }
    return registers * registers / (2 * M_LN2 * (sum + registers * empty_term(empty / registers)));
}
