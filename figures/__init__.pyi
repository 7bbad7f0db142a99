from .gaps import autoregressive as autoregressive
from .gaps import counterexample as counterexample
