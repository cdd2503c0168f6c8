"""Forms with random parameters on realistic axes. A draw takes the axis's ends, and gives the true values."""

import numpy as np

AXES = {
    "unit": (0.0, 10.0),
    "seconds": (0.0, 3600.0),
    "years": (1990.0, 2024.0),
    "kelvin": (280.0, 360.0),
    "nanometres": (480.0, 560.0),
    "Unix time": (1.7e9, 1.7e9 + 30 * 86400),
    "molar": (1e-9, 1e-4),
    "doses": (0.03, 300.0),
}
LOGARITHMIC = ("molar", "doses")
ANY, FROM_ZERO = ("unit", "seconds", "years", "kelvin", "nanometres", "Unix time"), ("unit", "seconds")
NEAR = ("unit", "seconds", "kelvin", "years")  # where exp(rate·x) can be represented


class Draw:
    """Random values of each kind, for an axis."""

    def __init__(self, rng, low, high):
        self.rng, self.low, self.high, self.span = rng, low, high, high - low

    def u(self, low, high):
        return self.rng.uniform(low, high)

    def size(self):
        return self.u(1, 5)

    def signed(self):
        return self.size() * self.rng.choice([-1, 1])

    def at(self, low=0.25, high=0.75):
        return self.low + self.span * self.u(low, high)

    def wide(self, low=0.03, high=0.15):
        return self.span * np.exp(self.u(np.log(low), np.log(high)))

    def dose(self, low=0.25, high=0.75):
        return self.low * (self.high / self.low) ** self.u(low, high)

    def phase(self):
        return self.u(-3, 3)


def _tied(first, rest):
    return rest(first)


CASES = [
    ("a + b*x + c*x^2", ANY, lambda d: _tied((d.at(), d.signed() / d.span**2), lambda t: dict(a=t[1] * t[0] ** 2, b=-2 * t[1] * t[0], c=t[1]))),
    ("a*exp(b*x)", NEAR, lambda d: _tied(d.signed() / d.span, lambda b: dict(a=d.size() * np.exp(-b * d.low), b=b))),
    ("c + A*exp(-k*x)", NEAR, lambda d: _tied(d.size() / d.span, lambda k: dict(c=d.signed(), A=d.signed() * np.exp(k * d.low), k=k))),
    ("c + A*exp(-x/tau)", FROM_ZERO, lambda d: dict(c=d.signed(), A=d.signed(), tau=d.wide(0.05, 0.6))),
    ("A*exp(-p*x) + B*exp(-q*x)", FROM_ZERO, lambda d: dict(A=d.size(), p=1 / d.wide(0.04, 0.1), B=d.size(), q=1 / d.wide(0.4, 1))),
    ("A*exp(-(x/tau)^b)", FROM_ZERO, lambda d: dict(A=d.size(), tau=d.wide(0.15, 0.5), b=d.u(0.5, 3))),
    ("A*(1 - exp(-k*x))", FROM_ZERO, lambda d: dict(A=d.size(), k=1 / d.wide(0.08, 0.8))),
    ("A*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))", FROM_ZERO, lambda d: dict(A=d.size(), ka=1 / d.wide(0.04, 0.1), ke=1 / d.wide(0.3, 0.8))),
    ("A*x^n*exp(-k*x)", FROM_ZERO, lambda d: dict(A=d.size(), n=d.u(1, 3), k=1 / d.wide(0.08, 0.2))),
    ("A*exp(-E/x)", ("kelvin",), lambda d: dict(A=10 ** d.u(3, 12), E=d.u(1500, 9000))),
    ("exp(A - B/(x + C))", ("kelvin",), lambda d: dict(A=d.u(14, 18), B=d.u(2500, 4500), C=d.u(-90, -30))),
    ("c + C/(x - T)", ("kelvin", "years", "nanometres"), lambda d: dict(c=d.signed(), C=d.span * d.size(), T=d.at(-0.6, -0.08))),
    ("K/(1 + exp(-r*(x - m)))", ANY, lambda d: dict(K=d.size(), r=1 / d.wide(), m=d.at())),
    ("K/(1 + exp(a - b*x))", ANY, lambda d: _tied(1 / d.wide(), lambda b: dict(K=d.size(), a=b * d.at(), b=b))),
    ("K/(1 + A*exp(-r*x))", ("unit", "seconds", "kelvin"), lambda d: _tied(1 / d.wide(0.05), lambda r: dict(K=d.size(), A=np.exp(r * d.at()), r=r))),
    ("K*exp(-exp(-r*(x - m)))", ANY, lambda d: dict(K=d.size(), r=1 / d.wide(), m=d.at(0.2, 0.6))),
    ("K/(1 + exp(-r*(x - m)))^g", ANY, lambda d: dict(K=d.size(), r=1 / d.wide(0.04, 0.1), m=d.at(0.35, 0.6), g=d.u(0.4, 2))),
    ("c + A*tanh((x - m)/w)", ANY, lambda d: dict(c=d.signed(), A=d.signed(), m=d.at(), w=d.wide())),
    ("c + A*erf((x - m)/w)", ANY, lambda d: dict(c=d.signed(), A=d.signed(), m=d.at(), w=d.wide())),
    ("c + s*x + A*atan((x - m)/w)", ANY, lambda d: _tied(d.signed() / d.span, lambda s: dict(c=-s * d.low, s=s, A=d.signed(), m=d.at(), w=d.wide(0.03, 0.08)))),
    ("A/(1 + exp((m - x)/w)) + B/(1 + exp((n - x)/v))", ANY, lambda d: dict(A=d.size(), m=d.at(0.15, 0.35), w=d.wide(0.02, 0.05), B=d.signed(), n=d.at(0.6, 0.85), v=d.wide(0.02, 0.05))),
    ("V*x/(K + x)", LOGARITHMIC, lambda d: dict(V=d.size(), K=d.dose())),
    ("V*x/(K + x + x^2/J)", LOGARITHMIC, lambda d: dict(V=d.size(), K=d.dose(0.15, 0.4), J=d.dose(0.6, 0.85))),
    ("V*x^n/(K^n + x^n)", LOGARITHMIC, lambda d: dict(V=d.size(), n=d.u(0.7, 3), K=d.dose())),
    ("lo + (hi - lo)/(1 + (x/e)^b)", LOGARITHMIC, lambda d: dict(lo=d.u(0, 1), hi=d.u(3, 9), e=d.dose(), b=d.u(0.7, 3) * np.sign(d.signed()))),
    ("lo + (hi - lo)/(1 + 10^((p - log10(x))*h))", LOGARITHMIC, lambda d: dict(lo=d.u(0, 1), hi=d.u(3, 9), p=np.log10(d.dose()), h=d.u(0.7, 3))),
    ("A*x/(K + x) + B*x/(L + x)", LOGARITHMIC, lambda d: dict(A=d.size(), K=d.dose(0.1, 0.3), B=d.size(), L=d.dose(0.65, 0.9))),
    ("c + A/x^a", LOGARITHMIC, lambda d: _tied(d.u(0.1, 0.6), lambda a: dict(c=d.size(), A=d.size() * d.low**a, a=a))),
    ("c + A*exp(-(x - m)^2/(2*s^2))", ANY, lambda d: dict(c=d.signed(), A=d.signed(), m=d.at(0.15, 0.85), s=d.wide())),
    ("c + A/(1 + ((x - m)/g)^2)", ANY, lambda d: dict(c=d.signed(), A=d.signed(), m=d.at(0.15, 0.85), g=d.wide())),
    ("A/cosh((x - m)/w)^2", ANY, lambda d: dict(A=d.signed(), m=d.at(), w=d.wide())),
    ("A*exp(-((x - m)/s)^2) + B*exp(-((x - n)/t)^2) + c", ANY, lambda d: dict(A=d.size(), m=d.at(0.25, 0.42), s=d.wide(0.05, 0.12), B=d.size(), n=d.at(0.55, 0.75), t=d.wide(0.05, 0.12), c=d.signed())),
    ("A*exp(-log(x/m)^2/(2*s^2))", LOGARITHMIC, lambda d: dict(A=d.size(), m=d.dose(), s=d.u(0.5, 1.5))),
    ("A/sqrt((w^2 - x^2)^2 + (g*x)^2)", ("unit", "seconds", "nanometres"), lambda d: dict(A=d.size(), w=d.at(), g=d.wide(0.08, 0.25))),
    ("c + A*sin(2*pi*x/P + f)", ANY, lambda d: dict(c=d.signed(), A=d.size(), P=d.wide(0.1, 1), f=d.phase())),
    ("c + s*x + a*cos(w*x) + b*sin(w*x)", ANY, lambda d: _tied(d.signed() / d.span, lambda s: dict(c=-s * d.low, s=s, a=d.signed(), w=6.3 / d.wide(0.1, 0.5), b=d.signed()))),
    ("c + A*exp(-k*x)*cos(w*x + f)", FROM_ZERO, lambda d: dict(c=d.signed(), A=d.size(), k=1 / d.wide(0.2, 1), w=6.3 / d.wide(0.1, 0.4), f=d.phase())),
    ("A*sin(u*x + f) + B*sin(v*x + g)", ANY, lambda d: dict(A=d.size(), u=6.3 / d.wide(0.3, 0.8), f=d.phase(), B=d.size(), v=6.3 / d.wide(0.1, 0.2), g=d.phase())),
    ("a + b*x + c*max(x - k, 0)", ANY, lambda d: _tied(d.signed() / d.span, lambda b: dict(a=-b * d.low, b=b, c=2 * d.signed() / d.span, k=d.at()))),
    ("c + A*abs(x - m)^p", ANY, lambda d: _tied(d.u(0.8, 2.5), lambda p: dict(c=d.signed(), A=d.signed() / d.span**p, m=d.at(), p=p))),
]  # fmt: skip
