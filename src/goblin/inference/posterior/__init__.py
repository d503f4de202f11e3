"""One Bayesian model for every kind of screen, and its sampler. docs/posterior.md has the mathematics.

    latent(m, i, j) = Σ terms (a product of a task, a left and a right column) + residual
    mean = link(latent);  well = mean + its plate's offset + noise

`layout` lays the columns out and `data` standardises the wells. `chain` sweeps over `columns`,
`residuals`, `link` and `wells`, all compiled, and `tables` turns its draws into tables of means.
"""
