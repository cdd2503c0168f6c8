"""Tell three wines apart from their raw chemistry."""

from sklearn.datasets import load_wine

from punn import MLPClassifier

wines = load_wine(as_frame=True)
print(MLPClassifier().fit(wines.data, wines.target_names[wines.target]).summary())
