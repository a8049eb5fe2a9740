// Levenberg-Marquardt for one model, as an expert would write it. benches/curves.py defines P parameters, M samples,
// and the BODY that computes sample i's residual r[i] and derivatives J[][i].

#include <math.h>
#include <string.h>

static double normal(const double *x, const double *y, const double *p, double A[P][P], double *g) {
    double J[P][M], r[M], cost = 0;
    #pragma omp simd reduction(+:cost)
    for (int i = 0; i < M; i++) { BODY cost += r[i]*r[i]; }
    for (int a = 0; a < P; a++) {
        double s = 0;
        for (int i = 0; i < M; i++) s += J[a][i]*r[i];
        g[a] = s;
        for (int b = 0; b <= a; b++) { s = 0; for (int i = 0; i < M; i++) s += J[a][i]*J[b][i]; A[a][b] = s; }
    }
    return cost;
}
void fit(long curves, const double *x, const double *ys, double *ps) {
    #pragma omp parallel for schedule(dynamic, 64)
    for (long n = 0; n < curves; n++) {
        double *p = ps + n*P, A[P][P], g[P], B[P][P], h[P], L[P][P], d[P], q[P], damping = 1e-3;
        double cost = normal(x, ys + n*M, p, A, g);
        for (int step = 0; step < 100; step++) {
            for (int a = 0; a < P; a++) {
                for (int b = 0; b <= a; b++) {
                    double s = A[a][b]*(a == b ? 1 + damping : 1);
                    for (int k = 0; k < b; k++) s -= L[a][k]*L[b][k];
                    L[a][b] = a == b ? 1/sqrt(s) : s*L[b][b];
                }
                d[a] = g[a];
                for (int k = 0; k < a; k++) d[a] -= L[a][k]*d[k];
                d[a] *= L[a][a];
            }
            double gain = 0;
            for (int a = P - 1; a >= 0; a--) {
                for (int k = a + 1; k < P; k++) d[a] -= L[k][a]*d[k];
                d[a] *= L[a][a], q[a] = p[a] + d[a], gain += d[a]*g[a];
            }
            if (gain < 1e-9*cost) break;
            double next = normal(x, ys + n*M, q, B, h);
            if (next < cost) cost = next, damping /= 10, memcpy(p, q, sizeof q), memcpy(A, B, sizeof A), memcpy(g, h, sizeof g);
            else damping *= 10;
        }
    }
}
